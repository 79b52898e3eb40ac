# A tag vVERSION makes a draft release. Run by hand, it builds the same files and drafts nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  from-source:
    name: Install from source
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      CARGO_TARGET_DIR: ${{ github.workspace }}/target
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/setup
      - name: The tag names the version
        if: github.ref_type == 'tag'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: As a Helm plugin, built by its hook
        run: |
          git switch --create candidate
          tools=$(scripts/tools helm4)
          "$tools/helm4" plugin install "file://$PWD" --verify=false
          "$tools/helm4" drift --version
      - name: With cargo, from git
        run: |
          cargo install --locked --git "file://$PWD" --root "$RUNNER_TEMP/git" helm-drift
          "$RUNNER_TEMP/git/bin/helm-drift" --version
      - name: With pip, from git
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install "git+file://$PWD"
          "$RUNNER_TEMP/venv/bin/helm-drift" --version
      - name: With cargo, from the crate
        run: |
          cargo package --locked --no-verify
          tar -xzf target/package/helm-drift-*.crate -C "$RUNNER_TEMP"
          cargo install --locked --path "$RUNNER_TEMP"/helm-drift-* --root "$RUNNER_TEMP/crate"
          "$RUNNER_TEMP/crate/bin/helm-drift" --version

  plugin:
    name: Plugin archive and wheel on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: scripts/package plugin wheel
      - name: Both install, and their binary runs
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install dist/*.whl
          "$RUNNER_TEMP/venv/bin/helm-drift" --version
          tools=$(scripts/tools helm4)
          "$tools/helm4" plugin install dist/helm-drift-*.tar.gz --verify=false
          "$tools/helm4" drift --version
      - uses: actions/upload-artifact@v6
        with:
          name: plugin-${{ matrix.runner }}
          path: |
            dist/*.tar.gz
            dist/*.whl
          if-no-files-found: error

  image:
    name: Container image for ${{ matrix.arch }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, arch: amd64}
          - {runner: ubuntu-24.04-arm, arch: arm64}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - name: Build the image with both engines
        run: |
          scripts/package image
          said=$(dist/image/usr/local/bin/helm-drift --version)
          version=${said#helm-drift }
          echo "VERSION=$version" >>"$GITHUB_ENV"
          for engine in podman docker; do
            "$engine" build --label "org.opencontainers.image.version=$version" --tag "helm-drift:$version" .
            "$engine" run --rm --read-only --cap-drop all --network none "helm-drift:$version" --version
          done
      - name: Its binary runs on Alpine
        run: docker run --rm --volume "$PWD/dist/image/usr/local/bin:/opt:ro" alpine /opt/helm-drift --version
      - name: It works as the chart runs it
        if: matrix.arch == 'amd64'
        run: sudo env "PATH=$PATH" HELM_DRIFT_BIN=dist/image/usr/local/bin/helm-drift scripts/test e2e tests/install/test_image.py
      - name: Save the image
        env:
          ARCH: ${{ matrix.arch }}
        run: |
          archive=dist/helm-drift-image-$VERSION-$ARCH.tar
          docker save --output "$archive" "helm-drift:$VERSION"
          gzip --no-name "$archive"
      - uses: actions/upload-artifact@v6
        with:
          name: image-${{ matrix.arch }}
          path: dist/*.tar.gz
          if-no-files-found: error

  publish:
    needs: [test, from-source, plugin, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - uses: actions/download-artifact@v7
        with:
          pattern: "{plugin,image}-*"
          merge-multiple: true
          path: dist
      - name: Add the collection and the checksums
        env:
          RELEASE_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
        run: scripts/package collection
      - name: Add the chart, and its checksum and the images'
        run: |
          tools=$(scripts/tools helm4)
          "$tools/helm4" package deploy/helm-drift --destination dist
          cd dist
          sha256sum helm-drift-*.tgz helm-drift-image-*.tar.gz >>SHA256SUMS
      - name: Draft the release
        if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
