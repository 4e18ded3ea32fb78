"""Whether a BMC's system is the machine that a host's DMI describes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

# What vendors leave in unset fields. Many machines share these, so they prove nothing.
_NO_SERIAL = re.compile(
    r"(.)\1*|0?123456789\d?|none|null|n/?a|unknown|empty|default string|not (specified|available|applicable)"
    r"|to be filled.*|(system|chassis) serial number|sku|"
)
_NO_UUID = frozenset({UUID(int=0), UUID(int=2**128 - 1), UUID("03000200-0400-0500-0006-000700080009")})


@dataclass(frozen=True, slots=True)
class Identity:
    serials: frozenset[str]
    uuids: frozenset[UUID]

    @classmethod
    def of(cls, serials: Iterable[str | None], uuid: str | None) -> "Identity":
        cleaned = ((serial or "").strip().lower() for serial in serials)
        return cls(frozenset(serial for serial in cleaned if not _NO_SERIAL.fullmatch(serial)), _readings(uuid))

    def __bool__(self) -> bool:
        return bool(self.serials or self.uuids)

    def matches(self, other: "Identity") -> bool:
        """Something can be compared, and nothing that can be compared differs."""
        verdicts = []
        if self.serials and other.serials:
            verdicts.append(bool(self.serials & other.serials))
        if self.uuids and other.uuids:
            verdicts.append(bool(self.uuids & other.uuids))
        return bool(verdicts) and all(verdicts)


def _readings(text: str | None) -> frozenset[UUID]:
    """Firmware and BMCs disagree about the byte order of a UUID's first three fields."""
    try:
        uuid = UUID((text or "").strip())
    except ValueError:
        return frozenset()
    both = frozenset({uuid, UUID(bytes=uuid.bytes_le)})
    return frozenset() if both & _NO_UUID else both
