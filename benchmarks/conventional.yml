---
# The baseline of the sweep benchmark: the probe's evidence, with one task for each check. It judges and stores nothing.
- name: Check GPU hosts
  hosts: all
  gather_facts: false
  vars:
    root: "{{ gpufleet_host_root }}"
  tasks:
    - name: Read the boot id, uptime and name
      ansible.builtin.command: cat {{ root }}/proc/sys/kernel/random/boot_id {{ root }}/proc/uptime {{ root }}/proc/sys/kernel/hostname
      register: boot
      changed_when: false

    - name: Read the versions and the machine's identity
      ansible.builtin.shell: cat {{ root }}/proc/sys/kernel/osrelease {{ root }}/etc/machine-id {{ root }}/sys/class/dmi/id/*
      register: machine
      changed_when: false

    - name: List the GPUs
      ansible.builtin.command: nvidia-smi --query-gpu=pci.bus_id,uuid,serial,name,vbios_version,driver_version,mig.mode.current --format=csv
      register: gpus
      changed_when: false

    - name: Check ECC errors
      ansible.builtin.command: nvidia-smi -q -d ECC
      register: ecc
      changed_when: false

    - name: Check row remapping and retired pages
      ansible.builtin.command: nvidia-smi -q -d ROW_REMAPPER,PAGE_RETIREMENT
      register: remapping
      changed_when: false

    - name: Check temperature and slowdown
      ansible.builtin.command: nvidia-smi -q -d TEMPERATURE,PERFORMANCE,UTILIZATION
      register: thermal
      changed_when: false

    - name: Check PCIe links
      ansible.builtin.command: nvidia-smi --query-gpu=pcie.link.width.current,pcie.link.width.max --format=csv
      register: pcie
      changed_when: false

    - name: Check the fabric and the recovery action
      ansible.builtin.command: nvidia-smi --query-gpu=fabric.state,fabric.status,gpu_recovery_action --format=csv
      register: fabric
      changed_when: false

    - name: Check that NVLinks are up
      ansible.builtin.command: nvidia-smi nvlink --status
      register: nvlinks
      changed_when: false

    - name: Check NVLink errors
      ansible.builtin.command: nvidia-smi nvlink --errorcounters
      register: nvlink_errors
      changed_when: false

    - name: List the processes that compute
      ansible.builtin.command: nvidia-smi --query-compute-apps=gpu_uuid,pid --format=csv
      register: computing
      changed_when: false

    - name: List the processes that hold a GPU
      ansible.builtin.command: find {{ root }}/proc -lname '/dev/nvidia*'
      register: holders
      changed_when: false

    - name: List the GPUs on the PCI bus
      ansible.builtin.shell: grep -H . {{ root }}/sys/bus/pci/devices/*/vendor {{ root }}/sys/bus/pci/devices/*/class
      register: bus
      changed_when: false

    - name: Search the kernel log # noqa: risky-shell-pipe
      ansible.builtin.shell: grep -E 'Xid|Hardware Error|PCIe Bus Error|mlx5_core|nvme|lockup' {{ root }}/dev/kmsg || true
      register: kernel_log
      changed_when: false

    - name: Check RDMA ports
      ansible.builtin.shell: grep -H . {{ root }}/sys/class/infiniband/*/ports/*/*state {{ root }}/sys/class/infiniband/*/ports/*/rate
      register: ports
      changed_when: false

    - name: Check RDMA errors
      ansible.builtin.shell: grep -H . {{ root }}/sys/class/infiniband/*/ports/*/counters/*
      register: port_errors
      changed_when: false

    - name: Check free space
      ansible.builtin.command: df --output=target,pcent,ipcent {{ root }}
      register: space
      changed_when: false

    - name: Check for read-only filesystems
      ansible.builtin.command: cat {{ root }}/proc/mounts
      register: mounts
      changed_when: false

    - name: Check NVMe drives
      ansible.builtin.shell: grep -H . {{ root }}/sys/class/nvme/*/state
      register: nvme
      changed_when: false

    - name: Read the site's own detectors
      ansible.builtin.shell: grep -rs . {{ root }}/run/gpufleet/faults || true
      register: site
      changed_when: false
