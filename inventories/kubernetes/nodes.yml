---
# The GPU nodes of a cluster, so that nobody keeps a host list: gpufleet sweep -i inventories/kubernetes
plugin: gpufleet.repair.nodes
scheduler: kubernetes
# kubeconfig: gpufleet.kubeconfig # For the account in deploy/rbac.yml. The default is your own.
compose:
  gpufleet_zone: node_labels['topology.kubernetes.io/zone'] # Work moves only where its own zone has room.
