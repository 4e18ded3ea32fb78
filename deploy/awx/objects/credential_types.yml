---
# AWX evaluates the braces when a job starts. It refuses a change to the inputs of a type that is in use.
- name: gpufleet store
  description: The PostgreSQL database that every gpufleet job shares.
  kind: cloud
  inputs:
    fields:
      - id: url
        type: string
        label: URL
        help_text: postgresql://USER:PASSWORD@HOST/DATABASE?sslmode=verify-full
        secret: true
    required: [url]
  injectors:
    extra_vars:
      gpufleet_store: "{{ url }}"

- name: gpufleet BMC
  description: One Redfish account for every host. Each host's address is its gpufleet_bmc_url.
  kind: cloud
  inputs:
    fields:
      - {id: username, type: string, label: Username}
      - {id: password, type: string, label: Password, secret: true}
      - id: authority
        type: string
        label: Certificate authority
        help_text: The PEM certificate that the BMCs' certificates chain to. Empty means the public authorities.
        multiline: true
    required: [username, password]
  injectors:
    file:
      template: "{{ authority }}"
    extra_vars:
      gpufleet_bmc_username: "{{ username }}"
      gpufleet_bmc_password: "{{ password }}"
      gpufleet_bmc_ca: "{{ tower.filename if authority else '' }}"

- name: gpufleet kubeconfig
  description: Access to the Kubernetes cluster, with the rights in deploy/rbac.yml.
  kind: cloud
  inputs:
    fields:
      - id: kubeconfig
        type: string
        label: Kubeconfig
        help_text: The whole file, with its certificates and token inline.
        secret: true
        multiline: true
    required: [kubeconfig]
  injectors:
    file:
      template: "{{ kubeconfig }}"
    # The environment also reaches an inventory source, which gets no extra variables.
    env:
      KUBECONFIG: "{{ tower.filename }}"

- name: gpufleet notifications
  description: Apprise URLs, separated by spaces. A role without any gets its messages at the default ones.
  kind: cloud
  inputs:
    fields:
      - {id: urls, type: string, label: Default, secret: true}
      - {id: platform, type: string, label: Platform, secret: true}
      - {id: hardware, type: string, label: Hardware, secret: true}
      - {id: restoration, type: string, label: Restoration, secret: true}
      - {id: workload_owner, type: string, label: Workload owners, secret: true}
    required: [urls]
  injectors:
    extra_vars:
      gpufleet_notify:
        default: "{{ urls }}"
        platform: "{{ platform }}"
        hardware: "{{ hardware }}"
        restoration: "{{ restoration }}"
        workload_owner: "{{ workload_owner }}"
