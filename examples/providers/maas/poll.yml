---
- name: Find the machine
  ansible.builtin.import_tasks: find.yml

- name: Deploy it once it is released
  ansible.builtin.import_tasks: call.yml
  vars:
    maas_call: "{{ maas_id }}/?op=deploy"
    maas_form:
      distro_series: "{{ maas_distro_series }}"
      user_data: "{{ maas_user_data | b64encode if maas_user_data is defined else omit }}"
  when: maas_status == "Ready"

# Without a handle, Deployed may still be the old deployment.
- name: Say how it stands
  ansible.builtin.set_fact:
    provider_handle: "{{ provider_handle if maas_status == 'Deployed' else 'released' }}"
    provider_done: "{{ maas_status == 'Deployed' and provider_handle == 'released' }}"
    provider_error: "{{ 'MAAS says ' ~ maas_status if maas_status is match('Failed|Broken|.* failed') else '' }}"
