---
- name: Save the logs off the host
  gpufleet.repair.save_logs:

- name: Reset the faulty GPUs
  gpufleet.repair.reset_gpu:

- name: Reboot
  gpufleet.repair.reboot:
    wait: "{{ reboot_wait }}"

- name: Power-cycle
  gpufleet.repair.power_cycle:
    wait: "{{ reboot_wait }}"

- name: Hand over for service
  gpufleet.repair.service:
