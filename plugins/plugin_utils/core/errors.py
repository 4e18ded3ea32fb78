"""The one exception family. Plugins and the command each turn it into a message in one place."""


class RepairError(Exception):
    """Something that an operator must put right. The message says what, and how."""


class InputError(RepairError):
    """A policy, inventory, file or argument is wrong."""


class RefusedError(RepairError):
    """A safety rule forbids what was asked."""


class StoreError(RepairError):
    """The store cannot be read or written."""


class SchedulerError(RepairError):
    """The scheduler did not answer, or did not do what was asked."""


class ProviderError(RepairError):
    """A BMC or a site's provider did not answer, or did not do what was asked."""
