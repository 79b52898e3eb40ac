apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web}
spec:
  releaseName: web
  targetNamespace: shop
  driftDetection:
    mode: warn
    ignore:
      - paths: ["", /spec/replicas]
        target: {group: apps, version: v\d+, kind: (Job|Deployment), name: "[a-z]{1,9}", labelSelector: app in (web), annotationSelector: "!a"}
