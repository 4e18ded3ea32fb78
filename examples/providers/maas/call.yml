---
# One call to MAAS, which signs with OAuth 1.0 in plain text: use an https:// URL.
- name: "Call MAAS: {{ maas_call }}"
  ansible.builtin.uri:
    url: "{{ maas_url | regex_replace('/+$', '') }}/api/2.0/machines/{{ maas_call }}"
    method: "{{ 'POST' if maas_form is defined else 'GET' }}"
    body: "{{ maas_form | default(omit) }}"
    body_format: form-urlencoded
    ca_path: "{{ maas_ca | default(omit) }}"
    follow_redirects: none
    headers:
      Accept: application/json
      Authorization: >-
        OAuth oauth_version="1.0", oauth_signature_method="PLAINTEXT",
        oauth_consumer_key="{{ maas_key[0] }}", oauth_token="{{ maas_key[1] }}", oauth_signature="%26{{ maas_key[2] }}",
        oauth_nonce="{{ (2 ** 62) | random }}", oauth_timestamp="{{ now().timestamp() | int }}"
  vars:
    maas_key: "{{ maas_api_key | trim | split(':') }}"
    ansible_become: false
  delegate_to: localhost
  register: maas_answer
  no_log: true
