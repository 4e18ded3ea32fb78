---
approval_wait: 600
