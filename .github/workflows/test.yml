name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
  # For the advisories, which come without a push.
  schedule:
    - cron: "17 5 * * 1"

permissions:
  contents: read

jobs:
  linux:
    name: Linux, Kubernetes ${{ matrix.kubernetes }}
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ["1.34", "1.29"]
    env:
      KUBERNETES_VERSION: ${{ matrix.kubernetes }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cache/helm-drift-tools
            ~/.cargo/registry
            target
          key: linux-${{ matrix.kubernetes }}-${{ hashFiles('Cargo.toml', 'Cargo.lock', 'scripts/tools') }}
      - run: scripts/test

  advisories:
    name: Security advisories of the dependencies
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: |
          tools=$(scripts/tools deny)
          "$tools/cargo-deny" --locked check advisories

  macos:
    name: macOS, without a cluster
    runs-on: macos-15
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: scripts/test unit
      - run: cargo build --locked
      - name: Package and install the plugin
        run: |
          tools=$(scripts/tools helm python)
          "$tools/pytest" tests/install/test_package.py tests/install/test_plugin.py -k 'not TestOnACluster'
