"""Slurm, through its own commands."""

from .scheduler import Slurm

__all__ = ["Slurm"]
