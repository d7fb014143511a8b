name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  CARGO_TERM_COLOR: always
  RUSTUP_TOOLCHAIN: "1.100"

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal -c rustfmt -c clippy
      - uses: Swatinem/rust-cache@v2
      - uses: ./.github/actions/client-toolchains
      - run: GOBIN="$HOME/.cargo/bin" go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
      - run: ci/lint

  clusters:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: tests, script: ci/test && ci/tier browser}
          - {name: slow-1, script: "ci/tier slow --partition slice:1/4"}
          - {name: slow-2, script: "ci/tier slow --partition slice:2/4"}
          - {name: slow-3, script: "ci/tier slow --partition slice:3/4"}
          - {name: slow-4, script: "ci/tier slow --partition slice:4/4"}
          - {name: e2e-local, script: ci/e2e local}
          - {name: e2e-kind, script: ci/e2e kind}
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.name }}
      - uses: taiki-e/install-action@v2
        with:
          tool: nextest
      - name: Cache etcd and Kubernetes
        uses: actions/cache@v6
        with:
          path: ~/.cache/kubegale
          key: binaries-${{ matrix.name }}-${{ hashFiles('manifests/releases.yaml') }}
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: ${{ matrix.script }}
      - name: Upload the run folders
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: runs-${{ matrix.name }}
          path: |
            kubegale-runs
            target/tmp/runs

  # Many tests read /proc or need Linux's namespaces, so this job runs the default suite.
  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: Swatinem/rust-cache@v2
      - run: ci/e2e local
      - name: Upload the run folders
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: runs-macos
          path: kubegale-runs

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: ./
        with:
          scenarios: hpa-scale
