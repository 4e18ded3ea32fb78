---
# Whoever sets a variable holds the authority of the policy, so a launch can change nothing but its survey's fields.
- name: gpufleet sweep
  description: Check every host, and move each repair as far as it can go.
  playbook: sweep.yml
  job_slice_count: 2
  <<: &locked
    job_type: run
    extra_vars: ""
    limit: ""
    job_tags: ""
    skip_tags: ""
    start_at_task: ""
    forks: 25
    # A sweep that waits for a reboot must not hold up the next one, or an answer.
    allow_simultaneous: true
    ask_credential_on_launch: false
    ask_diff_mode_on_launch: false
    ask_execution_environment_on_launch: false
    ask_forks_on_launch: false
    ask_instance_groups_on_launch: false
    ask_inventory_on_launch: false
    ask_job_slice_count_on_launch: false
    ask_job_type_on_launch: false
    ask_labels_on_launch: false
    ask_limit_on_launch: false
    ask_scm_branch_on_launch: false
    ask_skip_tags_on_launch: false
    ask_tags_on_launch: false
    ask_timeout_on_launch: false
    ask_variables_on_launch: false
    ask_verbosity_on_launch: false

- name: gpufleet approve
  description: Approve or deny a host's request. The next sweep acts on it.
  playbook: approve.yml
  survey_enabled: true
  <<: &unsliced
    <<: *locked
    job_slice_count: 1

- name: gpufleet order
  description: Pause, resume, reset the breaker, or give an order about one host. The next sweep acts on it.
  playbook: order.yml
  survey_enabled: true
  <<: *unsliced

- name: gpufleet preflight
  description: Test hosts before a job gets them. It fails if one must not take the job.
  playbook: preflight.yml
  survey_enabled: true
  <<: *unsliced

- name: gpufleet burn-in
  description: Close new hosts to work and stress them. Launch it again with the same batch for the report.
  playbook: burn_in.yml
  survey_enabled: true
  <<: *unsliced

- name: gpufleet retire
  description: Take a host out for RMA, and pack the evidence for the vendor.
  playbook: retire.yml
  survey_enabled: true
  <<: *unsliced

- name: gpufleet report
  description: The fleet's scorecard.
  playbook: report.yml
  survey_enabled: true
  <<: *unsliced

- name: gpufleet doctor
  description: Check SSH, privileges, the scheduler, BMCs, test tools, the store and the policy.
  playbook: doctor.yml
  <<: *unsliced
