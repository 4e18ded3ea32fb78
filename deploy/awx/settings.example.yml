---
awx_api: https://awx.example.org/api/v2
awx_image: registry.example.org/gpufleet-ee:0.2.0

# These exist in AWX already.
awx_organization: Default
awx_project: gpufleet
awx_inventory: GPU hosts

# Every template gets the first list. Those that reach hosts, the scheduler or BMCs also get the second.
awx_store_credentials: [gpufleet store]
awx_fleet_credentials: [GPU hosts SSH, gpufleet kubeconfig, gpufleet BMC, gpufleet notifications]

# Optional: where this folder's playbooks/ is in the project, and your own values for any object's fields.
awx_playbooks: deploy/awx/playbooks
awx_changes:
  gpufleet sweep: {job_slice_count: 4, forks: 50}
