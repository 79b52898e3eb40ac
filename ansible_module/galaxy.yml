---
namespace: helm_drift
name: core
version: 0.4.0
readme: README.md
description: Deploy Helm charts, and find and repair what was changed by hand in their releases
authors:
  - The helm-drift project
license:
  - Apache-2.0
tags:
  - cloud
  - drift
  - helm
  - infrastructure
  - kubernetes
build_ignore:
  - .ansible
  - .ansible-lint
  - "*.tar.gz"
