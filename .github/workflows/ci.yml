name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

env:
  # The tests of pretrained models need weights that are not in the repository, and CI would make their skips failures.
  UNSET_CI: env -u CI

jobs:
  linux:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /home/runner/.local/bin/micromamba
      - run: $UNSET_CI .ci/run

  macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - run: brew install pkgconf ffmpeg libavif libheif libtiff exiftool
      - run: $UNSET_CI cargo test --locked
      - run: cargo build --release --locked
      - run: tar -czf upframe-macos-aarch64.tar.gz -C target/release upframe
      - uses: actions/upload-artifact@v4
        with:
          name: macos
          path: upframe-macos-aarch64.tar.gz

  windows:
    runs-on: windows-2025
    defaults:
      run:
        shell: msys2 {0}
    steps:
      - uses: actions/checkout@v4
      - uses: msys2/setup-msys2@v2
        with:
          msystem: UCRT64
          pacboy: rust:p clang:p pkgconf:p ffmpeg:p libavif:p libheif:p libtiff:p
      - run: $UNSET_CI cargo test --locked

  bundles:
    runs-on: ubuntu-24.04
    container: docker.io/library/rust:1-bookworm
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: tools/bundle
      - run: tools/bundle --wheel
      - run: tools/test-wine
      - uses: actions/upload-artifact@v4
        with:
          name: bundles
          path: |
            target/upframe-*.tar.xz
            target/upframe-*.zip
            target/upframe-*.whl

  release:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [linux, macos, windows, bundles]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" upframe-* --repo "$GITHUB_REPOSITORY" --draft --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
