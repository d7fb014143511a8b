name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  CARGO_TERM_COLOR: always
  RUSTUP_TOOLCHAIN: "1.100"

jobs:
  long:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: newest, script: "ci/e2e local --kubernetes 1.35,1.36,1.37"}
          - {name: newest-on-kind, script: "ci/e2e kind --kubernetes 1.35,1.36"}
          - {name: etcd, script: ci/e2e local --etcd 3.5 && ci/e2e local --etcd 3.6}
          - {name: stress, script: ci/tier stress}
          - {name: scale, script: ci/tier scale}
          - {name: clients, script: ci/tier clients}
          - {name: everyday, script: ci/everyday}
          - {name: repeats-idle, script: ci/repeats idle}
          - {name: repeats-busy, script: ci/repeats busy}
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: Swatinem/rust-cache@v2
      - uses: taiki-e/install-action@v2
        with:
          tool: nextest
      - if: ${{ matrix.name == 'clients' }}
        uses: ./.github/actions/client-toolchains
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: ${{ matrix.script }}
      - name: Upload the run folders
        if: ${{ failure() }}
        uses: actions/upload-artifact@v7
        with:
          name: runs-${{ matrix.name }}
          path: |
            kubegale-runs
            target/tmp/runs
