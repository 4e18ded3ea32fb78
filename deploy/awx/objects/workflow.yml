---
# It has no approval node: AWX does not tell later jobs who approved one, and the record needs that name.
template:
  name: gpufleet approve and repair
  description: Answer a request, and sweep at once instead of at the next scheduled time.
  survey_enabled: true
  allow_simultaneous: true
  extra_vars: ""
  ask_inventory_on_launch: false
  ask_labels_on_launch: false
  ask_limit_on_launch: false
  ask_scm_branch_on_launch: false
  ask_skip_tags_on_launch: false
  ask_tags_on_launch: false
  ask_variables_on_launch: false
nodes:
  - {identifier: answer, unified_job_template: gpufleet approve}
  - {identifier: sweep, unified_job_template: gpufleet sweep}
success_nodes:
  answer: sweep
