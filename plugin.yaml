# In the oldest of Helm's plugin formats, the only one that every Helm 3 and Helm 4 reads.
name: drift
version: 0.4.0
usage: find and repair changes that were made to a release outside Helm
description: |-
  Compares releases with their live objects, reverts hand edits, and upgrades only when the chart,
  the values or the cluster changed. Run `helm drift --help` for the commands.
command: $HELM_PLUGIN_DIR/bin/helm-drift
hooks:
  install: '"$HELM_PLUGIN_DIR/helm-plugin/install" --new'
  update: '"$HELM_PLUGIN_DIR/helm-plugin/install"'
