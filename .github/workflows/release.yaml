name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  CARGO_TERM_COLOR: always
  RUSTUP_TOOLCHAIN: "1.100"

jobs:
  archives:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: ci/package
      - name: Check that the program has the tag's version
        run: |
          tar -xzf dist/*.tar.gz kubegale
          test "$(./kubegale --version)" = "kubegale ${GITHUB_REF_NAME#v}"
      - if: ${{ runner.os == 'Linux' }}
        run: ./kubegale run --suite default
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: dist

  publish:
    needs: archives
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      # For `gh run download`.
      actions: read
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v7
      - run: gh run download "$GITHUB_RUN_ID" --dir dist
      - name: Publish the daemon's image
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker build -f manifests/daemon/Dockerfile --platform linux/amd64 -t "$image-amd64" --push dist/ubuntu-24.04
          docker build -f manifests/daemon/Dockerfile --platform linux/arm64 -t "$image-arm64" --push dist/ubuntu-24.04-arm
          docker buildx imagetools create -t "$image" "$image-amd64" "$image-arm64"
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes "CHANGELOG.md has what is new, and the upgrade steps." dist/*/*
