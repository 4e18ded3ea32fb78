"""Saving a report."""

from pathlib import Path
from uuid import uuid4

from ..core.errors import InputError


def save(path: str | Path, content: bytes) -> None:
    """In one step, so that node_exporter or a web server never reads half of it."""
    target = Path(path).expanduser()
    try:
        if target.parent == Path("/dev") or target.is_fifo():
            target.write_bytes(content)  # Such as /dev/stdout, which must not be replaced.
        else:
            _replace(target.resolve(), content)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def _replace(target: Path, content: bytes) -> None:
    draft = target.with_name(f".{uuid4().hex}.tmp")
    try:
        draft.write_bytes(content)
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
