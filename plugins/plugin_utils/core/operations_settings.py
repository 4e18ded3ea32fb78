"""The part of the policy that says whom to tell."""

from .values import Settings


class OperationsPolicy(Settings):
    pass
