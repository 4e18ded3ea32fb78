---
- name: Set what the site's tasks may change
  ansible.builtin.set_fact:
    provider_handle: "{{ provider_call.handle }}"
    provider_done: false
    provider_error: ""
    __provider_failure: ""

- name: Call the site's provider
  block:
    - name: Include the site's tasks
      ansible.builtin.include_tasks: "{{ provider_call.tasks }}"
  rescue:
    # Only the task's name is kept, as its message may hold a secret.
    - name: Note which task failed
      ansible.builtin.set_fact:
        __provider_failure: "the site's task '{{ ansible_failed_task.name }}' failed"

- name: Record what they said
  gpufleet.repair.provider_report:
    call: "{{ provider_call }}"
    handle: "{{ provider_handle }}"
    done: "{{ provider_done }}"
    error: "{{ provider_error }}"
    failure: "{{ __provider_failure }}"
