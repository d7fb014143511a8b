# The programs that kubegale downloads: conda-forge packages, pinned by file name and SHA-256 for
# each conda platform (linux-64, linux-aarch64, osx-64, osx-arm64).

etcd:
  linux-64:
    file: etcd-3.4.16-ha8f183a_0.tar.bz2
    sha256: 0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4

kind:
  linux-64:
    file: kubernetes-kind-0.31.0-ha770c72_0.conda
    sha256: 141b8dc353e84caa5e2d5bcf7ab82f72b984c0f2cd71cb7ba153376843b9a914

bubblewrap:
  linux-64:
    file: bubblewrap-0.11.1-h008f793_0.conda
    sha256: 63cba44b69dc6c5685d393b9a9354c775519f9dc5cbf3429e1c5a31350479133

# What is not pinned comes from each project's own downloads.
official:
  # `--etcd 3.6` picks from these. The first is for the releases and platforms that have no pin.
  etcd: [3.5.33, 3.6.14]
  # From 1.36 on, Kubernetes needs this kind or a newer one.
  kind: 0.32.0
  # kind publishes an image for few patch releases. `--kubernetes 1.36` picks from these.
  kindImages:
    1.35.0: kindest/node:v1.35.0@sha256:452d707d4862f52530247495d180205e029056831160e22870e37e3f6c1ac31f
    1.36.1: kindest/node:v1.36.1@sha256:3489c7674813ba5d8b1a9977baea8a6e553784dab7b84759d1014dbd78f7ebd5

# `cargo xtask pin` adds to this list. Newest first. The first is the default.
kubernetes:
  - version: 1.34.3
    kindImage: kindest/node:v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48
    server:
      linux-64:
        file: kubernetes-server-1.34.3-h6950dcc_0.conda
        sha256: 631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907
    client:
      linux-64:
        file: kubernetes-client-1.34.3-h6950dcc_0.conda
        sha256: 1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e
  - version: 1.34.0
    server:
      linux-64:
        file: kubernetes-server-1.34.0-h6950dcc_0.conda
        sha256: 4c17b091d4a19ee33caf4bb0a693f200acdef2509956cbdf400f7fce4b35852a
    client:
      linux-64:
        file: kubernetes-client-1.34.0-h6950dcc_0.conda
        sha256: a6ea465425d8789a5210839c2ebfc1c8fbd6af5b99c786881229ca8b8d2e579e
  - version: 1.33.4
    server:
      linux-64:
        file: kubernetes-server-1.33.4-hc050d84_0.conda
        sha256: a961963d4f91b4763933e3ca79fe67572a9a3a3826b1dfea4e159d0aca2f4cb9
    client:
      linux-64:
        file: kubernetes-client-1.33.4-hc050d84_0.conda
        sha256: 70e226ee1a834aa3d9d7010cdeebc5f51f52b0c370fb34e62a8ff1c8b4af32a1
  - version: 1.33.2
    server:
      linux-64:
        file: kubernetes-server-1.33.2-h90cef28_0.conda
        sha256: 8276d0ac84c5d383b6b4552eaa43d593a8a15c8fc4c9a4bc5cc4b07f02cd02f2
    client:
      linux-64:
        file: kubernetes-client-1.33.2-h90cef28_0.conda
        sha256: 905ba9281841d723b9f119c8efa3a14323d2268b4030106938723b1c16730b30
  - version: 1.32.3
    server:
      linux-64:
        file: kubernetes-server-1.32.3-h6d84b8b_0.conda
        sha256: 2eef4c59ad4505b7b42c3e5aff72bb62fffa1d1c58f8ed8c90a339ff5f58cf6d
    client:
      linux-64:
        file: kubernetes-client-1.32.3-h6d84b8b_0.conda
        sha256: 387729132844fb0c71fce73adeb1502a05d52b1ec94299d3794b7d842e96cc0c
  - version: 1.32.2
    server:
      linux-64:
        file: kubernetes-server-1.32.2-h6d84b8b_0.conda
        sha256: bbed8b69ea99bac5f6c0319de9db88ba70c9de3bfecae2224e2b1b0c4ee24c43
    client:
      linux-64:
        file: kubernetes-client-1.32.2-h6d84b8b_0.conda
        sha256: 0ac5f836afda3a0f8e4ccd7c47fee001dba80f501e1a9957c2d7adc3835da08b
  - version: 1.31.4
    server:
      linux-64:
        file: kubernetes-server-1.31.4-h6d84b8b_0.conda
        sha256: ff4ff75dcfa1b8642d89129c31eca5b10898364553d1e4a8815766a5e8a636f8
    client:
      linux-64:
        file: kubernetes-client-1.31.4-h6d84b8b_0.conda
        sha256: 88cc0f8eec6115f9139d5d30ebad3f3e1c67480bb327ace3e45e1853258b5a56
  - version: 1.30.3
    server:
      linux-64:
        file: kubernetes-server-1.30.3-haa56f51_0.conda
        sha256: f56586392571c56af013cdf364167ae8dc7d7ab93acc06bab90d5133f62a60f6
    client:
      linux-64:
        file: kubernetes-client-1.30.3-haa56f51_0.conda
        sha256: 88b0ac855600f255ae60a4c58a11ceee2258e520e3f9d2a90dead86ffe89f1a5
  - version: 1.29.4
    server:
      linux-64:
        file: kubernetes-server-1.29.4-hca7a7c1_0.conda
        sha256: 5faca8d0481bde579f00d1fda0b4a97e0b33f36526a9ea1188a75a0fbfe381d3
    client:
      linux-64:
        file: kubernetes-client-1.29.4-hca7a7c1_0.conda
        sha256: ca4a46621883ace084fc4ce3ccc36850f15f0e860b1e997f04aa88b3aeb664c9
  - version: 1.20.3
    server:
      linux-64:
        file: kubernetes-server-1.20.3-h77c71de_0.tar.bz2
        sha256: c07bcde5402a2ce3a946e934b56d11f511618436dca3bdfedcc737c8ef6b5871
    client:
      linux-64:
        file: kubernetes-client-1.20.3-h77c71de_0.tar.bz2
        sha256: 2cdc1c26c100a41cc7ce01fbe198bfc69e78ee49b7d93fff566239f10d81c9b3
  - version: 1.18.8
    server:
      linux-64:
        file: kubernetes-server-1.18.8-haa36a5b_0.tar.bz2
        sha256: 00103989b445ec2c75ec8ea5489d396c3b2be9a1f53a79c9365326c1bfe379d2
    client:
      linux-64:
        file: kubernetes-client-1.18.8-haa36a5b_0.tar.bz2
        sha256: d8de33d5c90ac6ab7de189da2936895d43be773c61f346bdbe208eb8f9299f10
