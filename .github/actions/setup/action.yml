name: Set up
description: Installs the Rust of Cargo.toml, and micromamba, with which the scripts fetch the rest.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
        rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
        rustup default "$version"
    - uses: mamba-org/setup-micromamba@v3
      with:
        init-shell: none
