---
# One Xid 79 on stand-in hosts, from the kernel log to the restored host: cd extensions && molecule test
ansible:
  executor:
    args:
      ansible_playbook: ["--inventory=${MOLECULE_EPHEMERAL_DIRECTORY}/fleet/inventory.json"]
scenario:
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
