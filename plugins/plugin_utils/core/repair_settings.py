"""The part of the policy that says what gpufleet may do, when, and with whose consent."""

import re
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, PlainValidator, SecretStr

from .actions import Action, Role
from .scheduler_settings import Argv
from .values import (
    DAY,
    FLEET_WIDE,
    FOREVER,
    AnyCase,
    Duration,
    HostLimit,
    Names,
    OneOrMore,
    Settings,
    Timeout,
    fold_case,
    parse_duration,
    show_duration,
    typed,
)
from .windows import Window
from .work import WorkClass


def _idle_wait(value: object) -> float:
    if fold_case(value) == "forever":
        return FOREVER
    if (seconds := parse_duration(value)) > DAY:
        raise ValueError("the longest timed wait is 24h; write forever to never interrupt")
    return seconds


def _known_timezone(name: str) -> str:
    try:
        return ZoneInfo(name.strip()).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("it is not a time zone; write one such as UTC or Europe/Berlin") from None


def _consentable(action: Action) -> Action:
    if action is Action.RMA:
        raise ValueError("only a person starts an rma, so it cannot have consent")
    return action


def _every_role(approvers: dict[Role, tuple[str, ...]]) -> dict[Role, tuple[str, ...]]:
    missing = [role for role in Role if role not in approvers and role is not Role.WORKLOAD_OWNER]
    if approvers and missing:
        raise ValueError(f"once it names anyone, it must also say who holds {' and '.join(missing)}")
    return approvers


EmptyIsMapping = BeforeValidator(lambda value: value or {})
_Fault = Annotated[str, AfterValidator(lambda name: re.sub(r"^xid[ -]?(?=\d)", "xid_", name)), AnyCase]
Consent = dict[_Fault, Annotated[tuple[Annotated[Action, AnyCase, AfterValidator(_consentable)], ...], OneOrMore]]
Approvers = Annotated[dict[Annotated[Role, AnyCase], Names], EmptyIsMapping, AfterValidator(_every_role)]
Windows = Annotated[tuple[Annotated[Window, PlainValidator(Window.parse), PlainSerializer(str)], ...], OneOrMore]


class RepairPolicy(Settings):
    mode: Annotated[Literal["observe", "approve", "automatic"], AnyCase] = "observe"
    """`observe` changes nothing. `approve` quarantines, moves work that loses nothing, and asks for the rest.
    `automatic` also does what has consent."""
    consent: Annotated[Consent, EmptyIsMapping] = Field(default={})
    """For each fault class or `xid_N`, the actions that may run unattended in `automatic` mode. An Xid's entry wins
    over its class's. A host's mapping replaces its group's whole mapping."""
    automatic: bool = True
    """`false` makes the host always ask. It is still quarantined."""
    approvers: Annotated[Approvers, FLEET_WIDE] = Field(default={})
    """The logins, and `%groups`, that hold `platform`, `hardware` and `restoration`. Those under `workload_owner`
    may answer for any owner. Empty lets anyone who can write to the store answer."""
    approval_lapse: Timeout = typed("4h")
    """How long an approval lasts once its action has become possible."""

    pool: str = ""
    """The host's pool. Repairs in a named pool take turns."""
    zone: str = ""
    """The host's locality. Work is moved only when its own zone has room for it."""
    workloads: Annotated[tuple[Annotated[WorkClass, AnyCase], ...], OneOrMore] = ()
    """The classes of work for which this host counts as a destination. Empty means all."""
    wait_for_idle: Annotated[float, PlainValidator(_idle_wait), PlainSerializer(show_duration)] = typed("2h")
    """How long work may run on a quarantined host before `interrupt` comes into question: up to `24h`, or `forever`."""
    checkpoint_timeout: Timeout = typed("30m")
    """How long a job has to write a checkpoint, and how long a verified one counts as new."""

    cooldown: Duration = typed("30m")
    """The least time between the end of one repair and the start of the next on a host."""
    tries: int = Field(default=2, ge=1, le=10)
    """How often each repair is tried on a host within 7 days before the next heavier one."""
    windows: Windows = ()
    """When repairs and interrupts may start, such as `Mon-Fri 09:00-17:00`. Empty means any time."""
    timezone: Annotated[str, AfterValidator(_known_timezone)] = "UTC"
    """The time zone of the windows."""
    max_repairs: Annotated[HostLimit, FLEET_WIDE] = typed("2%")
    """Repairs at once in the fleet: a count, a share (at least 1 host), or both, of which the lower applies."""
    max_pool_repairs: Annotated[int, FLEET_WIDE] = Field(default=1, ge=0)
    """Repairs at once in each named pool."""
    max_quarantined: Annotated[HostLimit, FLEET_WIDE] = typed("10%")
    """Hosts in quarantine without a person's say: a count, a share (at least 2 hosts), or both."""
    breaker_hosts: Annotated[int, FLEET_WIDE] = Field(default=4, ge=1)
    """New faults on this many hosts, or on 0.2% of the fleet if that is more, open the circuit breaker."""
    shared_hosts: Annotated[int, FLEET_WIDE] = Field(default=3, ge=2)
    """The same new fault on this many hosts with a dependency in common is one incident on that dependency."""
    burst_window: Annotated[Timeout, FLEET_WIDE] = typed("15m")
    """How close together faults must start to count for the breaker, or as a shared incident."""

    device_command: Argv = ()
    """A site's executable on the controller, called with `exclude` or `include`, the node and GPU UUIDs. With it, a
    fault on single GPUs takes only those out, until the repair is allowed."""
    gpu_reset: bool | None = None
    """`false` starts at `reboot` where a GPU reset would fit, as a VM needs. Unset, it is `false` only on Kubernetes,
    where the device plugin holds each GPU open and never offers a reset one again."""
    gpu_services: Names = ()
    """The systemd units to stop for a GPU reset, and to start again after it."""
    reboot_command: Argv = ("shutdown", "-r", "now")
    """What reboots the host."""
    reboot_timeout: Timeout = typed("20m")
    """How long `reset_gpu`, `reboot` and `power_cycle` may take before they count as failed."""
    reprovision_tasks: str = ""
    """A folder with the site's own `start.yml` and `poll.yml` for `reprovision`. It wins over the BMC."""
    migrate_tasks: str = ""
    """A folder with the site's own `start.yml` and `poll.yml` for `migrate`."""
    reprovision_timeout: Timeout = typed("2h")
    """How long `reprovision` and `migrate` may take before they count as failed."""

    recovery: Duration = typed("10m")
    """How long a condition must stay clear to count as recovered."""

    store: Annotated[SecretStr, FLEET_WIDE] = SecretStr("")
    """An SQLite file or a `postgresql://` URL. Empty means `$GPUFLEET_STORE`, then
    `~/.local/state/gpufleet/store.db`."""
    log_dir: str = ""
    """The folder on the controller where a host's logs are saved before a repair. Empty means `logs` beside an
    SQLite store, or `~/.local/state/gpufleet/logs`."""
    gpu_hour_cost: Annotated[float, FLEET_WIDE] = Field(default=2, ge=0, allow_inf_nan=False)
    """The cost of one GPU for one hour, for the scorecard."""
    hosts: Annotated[str, FLEET_WIDE] = "all"
    """The host pattern that playbooks target. Set it with `-e`."""
