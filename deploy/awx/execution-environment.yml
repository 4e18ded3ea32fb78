---
# ansible-builder build --file deploy/awx/execution-environment.yml --context dist/context --tag REGISTRY/gpufleet-ee:0.2.0
version: 3

images:
  base_image:
    name: quay.io/centos/centos:stream9

dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.19.4
  ansible_runner:
    package_pip: ansible-runner>=2.4.2
  galaxy:
    collections:
      - source: ./collection
        type: dir
  system:
    - openssh-clients
    - sshpass

# The collection comes from this checkout, and names its own Python packages in meta/.
additional_build_files:
  - {src: ../../galaxy.yml, dest: collection}
  - {src: ../../README.md, dest: collection}
  - {src: ../../LICENSE, dest: collection}
  - {src: ../../meta, dest: collection/meta}
  - {src: ../../playbooks, dest: collection/playbooks}
  - {src: ../../plugins, dest: collection/plugins}
  - {src: ../../roles, dest: collection/roles}

additional_build_steps:
  append_final:
    - ENV ANSIBLE_PIPELINING=true
