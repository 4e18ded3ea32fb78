---
# Reprovision through MAAS: release the machine here, and deploy it again in poll.yml.
#
#   gpufleet_reprovision_tasks: providers/maas
#   maas_url: https://maas.example.org:5443/MAAS
#   maas_api_key: "{{ vault_maas_api_key }}"
#   maas_distro_series: ubuntu/noble
#
# Optional: maas_user_data (cloud-init that installs the driver and joins the scheduler), maas_hostname, maas_ca.
- name: Check that maas_distro_series says what to deploy
  ansible.builtin.assert:
    that: maas_distro_series is defined
    quiet: true

- name: Find the machine
  ansible.builtin.import_tasks: find.yml

- name: Release it
  ansible.builtin.import_tasks: call.yml
  vars:
    maas_call: "{{ maas_id }}/?op=release"
    maas_form:
      comment: gpufleet reprovisions it

- name: Note that it has left its old deployment
  ansible.builtin.set_fact:
    provider_handle: released
