---
reboot_wait: 60
