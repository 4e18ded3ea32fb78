---
# GPU hosts without a scheduler. Put your own names here, then: gpufleet sweep -i inventories/plain
training:
  hosts:
    gpu-[01:04].example.org:
      gpufleet_switch: leaf-1 # Faults that start together under one switch are one incident.
    gpu-[05:08].example.org:
      gpufleet_switch: leaf-2
  vars:
    gpufleet_pool: training # Repairs in a pool take turns.
    gpufleet_expected_gpus: 8 # Without it, a GPU that is gone before the first sweep goes unnoticed.

workstations:
  hosts:
    desk-01.example.org:
      gpufleet_automatic: false # Someone sits at it, so it always asks.
