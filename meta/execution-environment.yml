---
# Tells ansible-builder what this collection needs. The image itself is deploy/awx/execution-environment.yml.
version: 1
dependencies:
  python: meta/requirements.txt
