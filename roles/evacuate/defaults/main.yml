---
evacuate_checkpoint_wait: 15
