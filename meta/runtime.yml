---
requires_ansible: ">=2.19.4"
