"""`gpufleet watch`: sweeps on an interval, and a look at a host as soon as something hints at it."""
