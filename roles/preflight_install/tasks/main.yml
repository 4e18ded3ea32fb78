---
- name: Install the pre-flight
  gpufleet.repair.preflight_program:
    path: "{{ preflight_install_path }}"
    python: "{{ preflight_install_python }}"

- name: Install the Slurm prolog
  ansible.builtin.template:
    src: prolog.j2
    dest: "{{ preflight_install_prolog }}"
    mode: "0755"
  when: preflight_install_prolog | length > 0
