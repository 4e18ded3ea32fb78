"""What each SXid calls for. The codes are from NVIDIA's driver, and the classes from its Fabric Manager guide."""

from .xids import IGNORE, NO_ADVICE, REBOOT, Reading

# The codes of a part of the switch run from its thousand plus 1 to the last one given here.
_PARTS = {
    10010: "host interface",
    11047: "port ingress",
    12051: "port egress",
    13008: "flush tracker",
    14018: "tag tracker",
    15020: "routing",
    16003: "port",
    17008: "link control",
    18020: "link interrupt unit",
    19084: "link transaction layer",
    20038: "link data or physical layer",
    21010: "fabric switch",
    22013: "link controller",
    23017: "crossbar",
    24010: "source tracker",
    25010: "link state control",
    26008: "management processor",
    27007: "cable controller",
    28005: "cable module cooling",
    29006: "multicast tracker",
    30006: "reduction tracker",
}
PART = {code: part for last, part in _PARTS.items() for code in range(last // 1000 * 1000 + 1, last + 1)}

ALWAYS_FATAL = frozenset({10003, 12020, 22003, 22011, *range(23001, 23018)})
POTENTIALLY_FATAL = frozenset({
    11001, 11009, 11013, 11018, 11019, 11020, 12001, 12002, 12022, 12024, 12025, 12026, 12027, 12030, 12031, 12032,
    14017, 15001, 15006, 15009, 15010, 15012, 15013, 19047, 19048, 19054, 19056, 19058, 19060, 19061, 19063, 19064,
    19066, 19067, 19069, 19070, 20034, 22012, 24004, 24005, 24006, 24007,
})  # fmt: skip
NON_FATAL = frozenset({
    10001, 10002, 10004, 10005, 11004, 11012, 11021, 11022, 11023, 12021, 12023, 12028, 15008, 15011, 19049, 19055,
    19057, 19059, 19062, 19065, 19068, 19071, 19084, 20001, 20009, 20012, 22013, 24001, 24002, 24003,
})  # fmt: skip


def read_sxid(code: int | None, level: str) -> Reading:
    """Go by the guide where it is certain, and otherwise by the line's own `Fatal` or `Non-fatal`."""
    if code not in PART:
        return Reading("xid_unknown", "an NVSwitch error with an unlisted code", NO_ADVICE)
    where = f"error in the NVSwitch's {PART[code]}"
    fatal = level == "fatal" if level else code in POTENTIALLY_FATAL
    if code in ALWAYS_FATAL or (fatal and code not in NON_FATAL):
        return Reading("nvswitch_fatal", f"a fatal {where}", REBOOT)
    if code in NON_FATAL or level:
        return Reading("nvswitch_notice", f"a non-fatal {where}", IGNORE)
    return Reading("xid_unknown", f"an {where}", NO_ADVICE)
