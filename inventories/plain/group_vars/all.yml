---
# Hosts need SSH, Python 3.9 and the NVIDIA driver. Root is for the kernel log, other users' processes, and repairs.
ansible_become: true
ansible_python_interpreter: /usr/bin/python3 # Naming it saves a round trip to each host.

# observe changes nothing, and says what it would do.
# approve quarantines, moves work that loses nothing, and asks for the rest.
# automatic also does what has consent.
gpufleet_mode: observe

# In automatic mode: for a fault class or an Xid, the actions that may run unattended. Anything else asks.
gpufleet_consent:
  xid_79: [reboot, restore]

# How long work may run on a faulty host before its owner is asked. Up to 24h, or forever.
gpufleet_wait_for_idle: 2h

# Every variable is in docs/variables.md. policies/ has three whole policies to start from.
