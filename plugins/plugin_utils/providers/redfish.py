"""Power and boot control through a host's BMC, over Redfish."""

import logging
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import requests
import sushy
from sushy import BootSource, PowerState, ResetType
from sushy import BootSourceOverrideEnabled as Override

from ..core.bmc_settings import NETWORK_BOOT, NO_BOOT, BmcPolicy
from ..core.errors import ProviderError
from ..core.values import show_duration
from ..deadline import within
from .identity import Identity
from .redfish_connection import POLL_SECONDS, Connection

T = TypeVar("T")
System = Any  # sushy has no type annotations.

_DISCS = (BootSource.CD, BootSource.USB_CD)
_INSTALLERS = (BootSource.PXE, BootSource.UEFI_HTTP, *_DISCS)
_TARGETS = {member.value: member for member in BootSource}
_DURATIONS = {member.value: member for member in Override}

# sushy logs whatever the BMC answers, which can repeat the password.
logging.getLogger("sushy").propagate = False


@dataclass(frozen=True, slots=True)
class BmcHealth:
    power: str
    """`On`, `Off`, `PoweringOn`, `PoweringOff` or `unknown`."""
    health: str
    """`OK`, `Warning`, `Critical` or `unknown`: the worst of the system and its parts."""


class Bmc:
    """Call `identify` first. A reset returns when the BMC has accepted it; only a new boot id proves it."""

    def __init__(self, policy: BmcPolicy) -> None:
        if not (policy.bmc_url and policy.bmc_username):
            raise ProviderError("The host has no BMC: set gpufleet_bmc_url, gpufleet_bmc_username and the password.")
        self._policy = policy
        self._path = ""

    def identify(self, serial: str, uuid: str) -> None:
        """Pick the BMC's system that has the host's DMI serial and UUID, or refuse."""
        self._path = ""
        self._path = self._attempt("identify the host", lambda root: _find(root, serial, uuid))

    def health(self) -> BmcHealth:
        return self._on_system("read the host's health", _health)

    def power_cycle(self) -> None:
        self._on_system("power-cycle the host", _power_cycle)

    def reprovision(self) -> None:
        """Restart the host into its installer, once."""
        source = self._policy.bmc_boot
        if source == NO_BOOT:
            raise ProviderError("Nothing to reprovision from: set gpufleet_bmc_boot to network or an image's URL.")
        target, enabled = self._on_system("prepare to reprovision the host", lambda system: _prepare(system, source))
        try:
            self._on_system("reprovision the host", lambda system: _boot_once(system, source))
        except ProviderError as failure:
            # Left in place, the installer would erase the host at its next ordinary reboot.
            try:
                self._on_system("take back the boot source", lambda system: _put_back(system, target, enabled))
            except ProviderError as also:
                raise ProviderError(f"{failure} {also} Check its boot source before the host restarts.") from None
            raise

    def _on_system(self, task: str, act: Callable[[System], T]) -> T:
        if not self._path:
            raise ProviderError(f"The BMC at {self._policy.bmc_url} was not checked against the host's identity.")
        return self._attempt(task, lambda root: act(root.get_system(self._path)))

    def _attempt(self, task: str, act: Callable[[Any], T]) -> T:
        """A socket's timeout does not bound a name lookup or an answer that trickles, so the work has a thread."""
        policy = self._policy
        deadline = time.monotonic() + policy.bmc_timeout

        def work() -> T:
            # The connection holds the credentials. Basic authentication leaves no session behind on the BMC.
            return act(sushy.Sushy(policy.bmc_url, auth=sushy.auth.BasicAuth(), connector=Connection(policy, deadline)))

        try:
            return within(policy.bmc_timeout, work)
        except Exception as error:  # sushy lets every kind through when an answer has the wrong shape.
            cause = self._cause(error)
        # Raised out here, it has no context that could hold the password.
        raise ProviderError(f"The BMC at {policy.bmc_url} could not {task}: {cause.rstrip('.')}.")

    def _cause(self, error: Exception) -> str:
        match error:
            case TimeoutError() | requests.Timeout():
                return f"it did not finish in {show_duration(self._policy.bmc_timeout)}, and was not asked again"
            case sushy.exceptions.AccessError():
                text = "it refused gpufleet_bmc_username and gpufleet_bmc_password, or that account lacks the right"
                text += f": {error.detail}" if error.detail else ""
            case requests.exceptions.SSLError():
                text = f"TLS failed; does gpufleet_bmc_ca hold its certificate's authority? {error}"
            case requests.ConnectionError() | socket.gaierror():
                text = f"the connection failed: {error}"
            case ProviderError() | sushy.exceptions.SushyError():
                text = str(error)
            case _:
                text = f"its answer was not understood: {type(error).__name__}: {error}"
        if password := self._policy.bmc_password.get_secret_value():
            text = text.replace(password, "********").replace(repr(password)[1:-1], "********")
        return " ".join(text.split())[:600]


def _find(root: Any, serial: str, uuid: str) -> str:
    if not (host := Identity.of([serial], uuid)):
        raise ProviderError("the host has reported no serial number or UUID to compare")
    systems = root.get_system_collection().get_members()
    # Dell puts the DMI serial, its service tag, in SKU.
    found = [system for system in systems if host.matches(Identity.of([system.serial_number, system.sku], system.uuid))]
    if len(found) != 1:
        managed = "; ".join(_describe(system.serial_number, system.uuid) for system in systems) or "no system"
        raise ProviderError(f"the host has {_describe(serial, uuid)}, but it manages {managed}")
    return str(found[0].path)


def _describe(serial: str | None, uuid: str | None) -> str:
    return f"serial {serial or 'unknown'} and UUID {uuid or 'unknown'}"


def _health(system: System) -> BmcHealth:
    status = system.json.get("Status") or {}
    said = (status.get("Health"), status.get("HealthRollup"))
    worst = next((word for word in ("Critical", "Warning", "OK") if word in said), "unknown")
    return BmcHealth(system.power_state.value if system.power_state else "unknown", worst)


def _power_cycle(system: System) -> None:
    resets = _plan_resets(system)
    target, enabled = _override(system)
    # An interrupted reprovision may have left its installer next in line, and a power cycle must erase nothing.
    if enabled is Override.ONCE and target in _INSTALLERS:
        _put_back(system, target, enabled)
    _send(system, resets)


def _prepare(system: System, source: str) -> tuple[Any, Any]:
    """Do all that leaves the next boot as it is, and return the boot override that was in force."""
    _plan_resets(system)
    if source != NETWORK_BOOT:
        _insert(system, source)
    return _override(system)


def _boot_once(system: System, source: str) -> None:
    wanted = (BootSource.PXE,) if source == NETWORK_BOOT else _DISCS
    system.set_system_boot_options(wanted[0], enabled=Override.ONCE)
    target, enabled = _override(system)
    if target not in wanted or enabled is not Override.ONCE:
        read = " ".join(part.value if part else "unset" for part in (target, enabled))
        raise ProviderError(f"it was told to boot from {wanted[0].value} once, but reads back {read}")
    _send(system, _plan_resets(system))


def _put_back(system: System, target: Any, enabled: Any) -> None:
    """Restore a standing override, which is the site's. Otherwise leave none."""
    if target is None or enabled is not Override.CONTINUOUS:
        target, enabled = BootSource.HDD, Override.DISABLED
    system.set_system_boot_options(target, enabled=enabled)
    now = _override(system)
    if now[0] in _INSTALLERS and now[1] is not Override.DISABLED and now != (target, enabled):
        raise ProviderError(f"it still boots from {now[0].value} next")


def _override(system: System) -> tuple[Any, Any]:
    """The next boot's target, and how long it holds. Some BMCs keep a change in a settings resource until then."""
    system.refresh(force=True)
    boot = system.json.get("Boot") or {}
    if pending := system.json.get("@Redfish.Settings", {}).get("SettingsObject", {}).get("@odata.id"):
        staged = system.root._conn.get(pending).json().get("Boot") or {}
        boot = boot | {name: value for name, value in staged.items() if value is not None}
    target, enabled = boot.get("BootSourceOverrideTarget"), boot.get("BootSourceOverrideEnabled")
    return _TARGETS.get(target), _DURATIONS.get(enabled)


def _insert(system: System, image: str) -> None:
    owners = [system] if "VirtualMedia" in system.json else system.managers
    discs = {sushy.VirtualMediaType.CD, sushy.VirtualMediaType.DVD}
    slots = (slot for owner in owners if "VirtualMedia" in owner.json for slot in owner.virtual_media.get_members())
    if not (drives := [slot for slot in slots if discs & set(slot.media_types)]):
        raise ProviderError("it has no virtual CD drive")
    # A drive without the action is the browser console's, unless this BMC takes every image by PATCH.
    drive = max(drives, key=lambda slot: "#VirtualMedia.InsertMedia" in slot.json.get("Actions", {}))
    if drive.inserted:
        drive.eject_media()
    drive.insert_media(image)
    drive.refresh(force=True)
    if not drive.inserted:
        raise ProviderError("it accepted the image, but its virtual CD drive is empty")


def _plan_resets(system: System) -> list[Any]:
    allowed = system.get_allowed_reset_system_values()
    if allowed == set(ResetType):  # It does not say, so use only what every BMC has.
        allowed = {ResetType.ON, ResetType.FORCE_RESTART}
    on = [[ResetType.ON], [ResetType.FORCE_ON]]
    cycle = [[ResetType.POWER_CYCLE], [ResetType.FORCE_RESTART], *([ResetType.FORCE_OFF, *then] for then in on)]
    for plan in on if system.power_state is PowerState.OFF else cycle:
        if allowed.issuperset(plan):
            return plan
    raise ProviderError(f"it allows no forced reset, only {', '.join(sorted(kind.value for kind in allowed))}")


def _send(system: System, resets: list[Any]) -> None:
    for kind in resets:
        system.reset_system(kind)
        while kind is ResetType.FORCE_OFF and system.power_state is not PowerState.OFF:
            time.sleep(POLL_SECONDS)
            system.refresh(force=True)
