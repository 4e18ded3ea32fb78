---
namespace: gpufleet
name: repair
version: 0.2.0
readme: README.md
authors:
  - The gpufleet.repair contributors
description: Find faulty GPU hosts, move work off them, repair them with consent, and prove them healthy.
license:
  - GPL-3.0-or-later
tags: [linux, infrastructure, monitoring, gpu, kubernetes, slurm]
build_ignore: [".*", benchmarks, dist, extensions, src, tests, Makefile, pyproject.toml, "*.tar.gz"]
