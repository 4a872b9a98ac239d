name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
    runs-on: ${{ matrix.runner }}
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal
      # With --target, the flag stays away from procedural macros, which cannot be static.
      - run: cargo build --locked --release --target "$TARGET"
        env:
          RUSTFLAGS: -C target-feature=+crt-static
      - name: Check that it is static, and pack it
        run: |
          file "target/$TARGET/release/loop" | grep -E 'static(ally|-pie) linked'
          "target/$TARGET/release/loop" --version
          tar -czf "loop-$TARGET.tar.gz" -C "target/$TARGET/release" loop
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: loop-*.tar.gz

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: |
          sha256sum loop-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes loop-*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
