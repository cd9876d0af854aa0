name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  binary:
    strategy:
      matrix:
        include:
          # The oldest Ubuntu, so that the binary asks for an old glibc.
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.os }}
    env:
      NAME: context-view-${{ github.ref_name }}-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.100.1 --profile minimal && rustup default 1.100.1
      - run: cargo build --release --locked
      - name: Check that the binary runs and has the tag's version
        run: |
          test "$(target/release/context-view --version)" = "context-view ${GITHUB_REF_NAME#v}"
          target/release/context-view demo --plain
      - name: Pack
        run: |
          mkdir "$NAME"
          cp target/release/context-view README.md LICENSE "$NAME"
          tar -czf "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: "*.tar.gz"

  publish:
    needs: [check, binary]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 26
          registry-url: https://registry.npmjs.org
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Pack the plugin
        run: |
          test "$(jq -r .version assets/plugin/package.json)" = "${GITHUB_REF_NAME#v}"
          npm pack ./assets/plugin --pack-destination dist
          cd dist && sha256sum -- *.tar.gz *.tgz >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
      - run: npm publish ./dist/*.tgz
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
