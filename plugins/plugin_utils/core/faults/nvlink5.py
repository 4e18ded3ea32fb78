"""Decode Xids 144 to 150, the NVLink errors of Blackwell GPUs. The facts are from NVIDIA's Xid catalog (2025-09-30)."""

from collections.abc import Sequence
from typing import NamedTuple

from .xids import IGNORE, RESET_GPU, RESTART_APP, XIDS, Reading


class _Unit(NamedTuple):
    """A part of the link, and what each bit of its error status calls for."""

    xid: int
    ids: tuple[int, ...]
    """The interrupt word's low 10 bits before driver R575, and its low 7 bits since."""
    reset: int = 0
    ignore: int = 0
    restart: int = 0


_INJECTED = 0x80000000
_UNITS = {
    "SAW_MVB": _Unit(144, (0x021, 0x01), reset=0x12, ignore=0x2D),
    "RLW_CTRL": _Unit(145, (0x062, 0x03), ignore=_INJECTED),
    "RLW_REMAP": _Unit(145, (0x082, 0x04), reset=0xC0, ignore=_INJECTED | 0x300, restart=0x3F),
    "RLW_RSPCOL": _Unit(145, (0x0A2, 0x05), reset=0x2, ignore=_INJECTED | 0x1),
    "RLW_RXPIPE": _Unit(145, (0x0C2, 0x06), ignore=_INJECTED | 0xF),
    "RLW_SRC_TRACK": _Unit(145, (0x0E2, 0x07), reset=0x31, ignore=_INJECTED | 0x2, restart=0xC),
    "RLW_TAGSTATE": _Unit(145, (0x102, 0x08), reset=0x120002, ignore=_INJECTED | 0x10001),
    "TLW_CTRL": _Unit(146, (0x123, 0x09), reset=0x4, ignore=_INJECTED | 0x3),
    "TLW_RX": _Unit(146, (0x143, 0x0A, 0x0B), reset=0x4, ignore=_INJECTED | 0x3),
    "TLW_TX": _Unit(146, (0x163, 0x0C, 0x0D), reset=0x4, ignore=_INJECTED | 0x3),
    "TREX": _Unit(147, (0x184, 0x0E), ignore=_INJECTED | 0x1),
    "NVLPW": _Unit(148, (0x005, 0x0F), ignore=_INJECTED),
    "NETIR": _Unit(149, (0x006, 0x18)),
    "NETIR_LINK_DOWN": _Unit(149, (0x1C6, 0x11)),
    "NETIR_BER_EVENT": _Unit(149, (0x226, 0x13)),
    "NETIR_MFDE_EVENT": _Unit(149, (0x246, 0x14)),
    "MSE": _Unit(150, (0x000, 0x00)),
}
_HARMLESS_LINK_DOWN = (0b100110, 0b101000)
_FIRMWARE_EVENTS = {1: RESET_GPU, 3: IGNORE, 4: RESET_GPU, 5: RESET_GPU, 7: RESET_GPU}
_FAULTS = {RESET_GPU: "nvlink_error", RESTART_APP: "gpu_application_error", IGNORE: "gpu_notice"}


def read_nvlink5(xid: int, level: str, words: Sequence[int]) -> Reading:
    """Go by the catalog, and where it is silent by the line's own `Fatal` or `Nonfatal`."""
    if words:
        interrupt, status = words
        # The line does not name the driver, but no Xid has a unit that one layout could mistake for another.
        for mask, first in ((0x3FF, True), (0x7F, False)):
            for name, unit in _UNITS.items():
                if unit.xid == xid and interrupt & mask in (unit.ids[:1] if first else unit.ids[1:]):
                    advice = _advice(name, interrupt, status, before_r575=first)
                    if advice:
                        return Reading(_FAULTS[advice], f"an NVLink error in {name}", advice)
    if level == "fatal":
        return Reading("nvlink_error", "a fatal NVLink error", RESET_GPU)
    return XIDS[xid]


def _advice(name: str, interrupt: int, status: int, before_r575: bool) -> str | None:
    if name == "NETIR_LINK_DOWN":
        return IGNORE if interrupt >> 20 & 0x3F in _HARMLESS_LINK_DOWN else RESET_GPU
    if name == "NETIR_MFDE_EVENT":
        return _FIRMWARE_EVENTS.get(status)
    if name == "NETIR_BER_EVENT":
        return IGNORE
    if name in ("NETIR", "MSE"):
        return RESET_GPU
    unit = _UNITS[name]
    escalated = name == "RLW_RXPIPE" and status & 0x7 and interrupt & (0x400 if before_r575 else 0x80)
    if escalated or status & unit.reset:
        return RESET_GPU
    if not status or status & ~(unit.ignore | unit.restart):
        return None
    return RESTART_APP if status & unit.restart else IGNORE
