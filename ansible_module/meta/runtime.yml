---
requires_ansible: ">=2.16.0"

action_groups:
  helm:
    - helm
    - drift
    # One block of module_defaults then also serves the helm_info and helm_repository tasks.
    - metadata:
        extend_group:
          - kubernetes.core.helm
