---
# CONTROLLER_OAUTH_TOKEN=TOKEN ansible-playbook deploy/awx/apply.yml -e @settings.yml
- name: Bring AWX in line with objects/
  hosts: localhost
  gather_facts: false
  vars:
    ansible_pipelining: true
    awx_playbooks: deploy/awx/playbooks
    awx_changes: {}
    __token: "{{ lookup('ansible.builtin.env', 'CONTROLLER_OAUTH_TOKEN') }}"
    __api: "{{ awx_api | regex_replace('/+$', '') }}"
    __store_only: [gpufleet approve, gpufleet order, gpufleet report]
    __workflow: "{{ lookup('ansible.builtin.file', 'objects/workflow.yml') | from_yaml }}"
    __surveys: "{{ lookup('ansible.builtin.file', 'objects/surveys.yml') | from_yaml }}"
  module_defaults:
    ansible.builtin.uri:
      headers:
        Authorization: Bearer {{ __token }}
      url_password: "{{ __token }}" # Never sent. It makes Ansible mask the token in its output and in the system log.
      body_format: json
      follow_redirects: none
      use_netrc: false
      ca_path: "{{ awx_ca | default(omit) }}"
      status_code: [200, 201, 204]
  tasks:
    - name: Check the settings
      ansible.builtin.validate_argument_spec:
        argument_spec:
          awx_api: {type: str, required: true}
          awx_image: {type: str, required: true}
          awx_organization: {type: str, required: true}
          awx_project: {type: str, required: true}
          awx_inventory: {type: str, required: true}
          awx_store_credentials: {type: list, elements: str, required: true}
          awx_fleet_credentials: {type: list, elements: str, required: true}
          awx_changes: {type: dict}

    - name: Check the token
      ansible.builtin.assert:
        that: [__token != '', not ansible_check_mode]
        fail_msg: Set CONTROLLER_OAUTH_TOKEN to a token of an AWX administrator, with write scope, and run without --check.
        quiet: true

    - name: Credential types
      ansible.builtin.import_tasks: tasks/ensure.yml
      vars:
        __endpoint: credential_types
        __among: {name__startswith: gpufleet}
        __objects: "{{ lookup('ansible.builtin.file', 'objects/credential_types.yml') | from_yaml }}"

    - name: What the site has made
      ansible.builtin.import_tasks: tasks/find.yml

    - name: Execution environment
      ansible.builtin.import_tasks: tasks/ensure.yml
      vars:
        __endpoint: execution_environments
        __among: {name: gpufleet}
        __objects:
          - {name: gpufleet, image: "{{ awx_image }}", pull: missing}

    - name: Job templates
      ansible.builtin.import_tasks: tasks/ensure.yml
      vars:
        __endpoint: job_templates
        __among: {name__startswith: gpufleet, organization: "{{ __project.organization }}"}
        __objects: "{{ lookup('ansible.builtin.file', 'objects/job_templates.yml') | from_yaml }}"
        __references:
          project: "{{ __project.id }}"
          inventory: "{{ __inventory.id }}"
          execution_environment: "{{ __awx.execution_environments.gpufleet.id }}"
          playbook: "{{ [awx_playbooks, item.playbook] | path_join | normpath }}"

    - name: Their credentials
      ansible.builtin.import_tasks: tasks/credentials.yml

    - name: Workflow
      ansible.builtin.import_tasks: tasks/ensure.yml
      vars:
        __endpoint: workflow_job_templates
        __among: {name: "{{ __workflow.template.name }}", organization: "{{ __project.organization }}"}
        __objects: ["{{ __workflow.template }}"]
        __references: {organization: "{{ __project.organization }}"}

    - name: Its nodes
      ansible.builtin.import_tasks: tasks/ensure.yml
      vars:
        __endpoint: workflow_job_template_nodes
        __key: identifier
        __among: {workflow_job_template: "{{ __awx.workflow_job_templates[__workflow.template.name].id }}"}
        __objects: "{{ __workflow.nodes }}"
        __references:
          workflow_job_template: "{{ __among.workflow_job_template }}"
          unified_job_template: "{{ __awx.job_templates[item.unified_job_template].id }}"

    - name: Link the nodes
      ansible.builtin.uri:
        url: "{{ __api }}/workflow_job_template_nodes/{{ __nodes[item.key].id }}/success_nodes/"
        method: POST
        body: {id: "{{ __nodes[item.value].id }}"}
      vars:
        __nodes: "{{ __awx.workflow_job_template_nodes }}"
      loop: "{{ __workflow.success_nodes | dict2items }}"
      when: __nodes[item.value].id not in __nodes[item.key].success_nodes
      changed_when: true

    - name: Surveys
      ansible.builtin.import_tasks: tasks/surveys.yml

    # Last, so that nothing starts before it is complete.
    - name: Schedules
      ansible.builtin.import_tasks: tasks/ensure.yml
      vars:
        __endpoint: schedules
        __among: {unified_job_template__in: "{{ __awx.job_templates.values() | map(attribute='id') | join(',') }}"}
        __objects: "{{ lookup('ansible.builtin.file', 'objects/schedules.yml') | from_yaml }}"
        __references: {unified_job_template: "{{ __awx.job_templates[item.unified_job_template].id }}"}

    - name: Check that every change found its object
      ansible.builtin.assert:
        that: __unknown == []
        fail_msg: "awx_changes names no object here: {{ __unknown | join(', ') }}. The rest is applied."
        quiet: true
      vars:
        __unknown: "{{ awx_changes | list | difference(__awx.values() | map('list') | flatten) }}"
