---
# The GPU nodes of a cluster, with each partition as a pool: gpufleet sweep -i inventories/slurm
plugin: gpufleet.repair.nodes
scheduler: slurm
# slurm_prefix: [ssh, login1] # If this machine is not a Slurm client. Draining needs an operator's account.
