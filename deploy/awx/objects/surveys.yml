---
# By the name of the job template or workflow.
gpufleet approve: &answer
  name: Answer a request
  description: You answer under your AWX user name.
  spec:
    - {variable: approval_host, question_name: Host, type: text, required: true, min: 1, max: 253}
    - variable: approval_action
      question_name: Action
      question_description: The action that the request names.
      type: multiplechoice
      required: true
      choices: [quarantine, interrupt, reset_gpu, reboot, power_cycle, reprovision, migrate, service, restore]
    - {variable: approval_answer, question_name: Answer, type: multiplechoice, required: true, choices: [approve, deny]}
    - variable: approval_force
      question_name: Override disruption budgets
      question_description: Only for an interrupt whose request asks for force.
      type: multiplechoice
      required: false
      choices: ["no", "yes"]
      default: "no"
    - {variable: approval_note, question_name: Note, type: text, required: false, max: 1024}

gpufleet approve and repair: *answer

gpufleet order:
  name: Give an order
  description: You give it under your AWX user name.
  spec:
    - variable: order_name
      question_name: Order
      type: multiplechoice
      required: true
      choices:
        - pause
        - resume
        - reset_breaker
        - dismiss
        - quarantine
        - release
        - false_positive
        - serviced
        - forget
        - silence
        - emergency
        - close_review
    - variable: order_host
      question_name: Host
      question_description: Empty for pause, resume, reset_breaker and dismiss.
      type: text
      required: false
      max: 253
    - variable: order_reason
      question_name: Reason
      question_description: For the record. In an emergency, the loss that you accept.
      type: text
      required: true
      min: 1
      max: 1024
    - variable: order_dependency
      question_name: Dependency
      question_description: Only for dismiss, such as switch:leaf-3.
      type: text
      required: false
      max: 1024
    - variable: order_fault
      question_name: Fault
      question_description: Only for silence. A fault class, or xid_N.
      type: text
      required: false
      max: 64
    - variable: order_duration
      question_name: Duration
      question_description: Only for silence, such as 3d. 0 ends it.
      type: text
      required: false
      max: 32

gpufleet preflight:
  name: Pre-flight
  description: Hosts whose GPUs are in use get only the passive checks.
  spec:
    # A prompt for the limit could be left empty, and would then mean the whole fleet.
    - &hosts
      variable: gpufleet_hosts
      question_name: Hosts
      question_description: Hosts or groups, separated by commas.
      type: text
      required: true
      min: 1
      max: 65536

gpufleet burn-in:
  name: Burn-in
  description: It lasts for the hosts' gpufleet_burn_in, and the scheduled sweeps follow it.
  spec:
    - *hosts
    - {variable: burn_in_batch, question_name: Batch, type: text, required: true, min: 1, max: 64}

gpufleet retire:
  name: Retire a host
  description: The bundle is written under gpufleet_log_dir.
  spec:
    - {variable: retire_host, question_name: Host, type: text, required: true, min: 1, max: 253}
    - variable: retire_reason
      question_name: Reason
      question_description: The vendor reads it.
      type: text
      required: true
      min: 1
      max: 1024

gpufleet report:
  name: Report
  description: The scorecard of a period that ends now.
  spec:
    - variable: report_since
      question_name: Since
      question_description: A duration such as 7d, or a date such as 2030-01-31.
      type: text
      required: false
      default: 7d
      max: 32
