"""What Ansible passes over in an inventory, with a warning or without. It may be the line that forbids a repair."""

import codecs
import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import yaml
from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.inventory import detect_range, expand_hostname_range
from ansible.utils.display import Display
from ansible.utils.vars import load_extra_vars

from .core.as_typed import repeats_a_key
from .core.errors import InputError
from .core.ini_repeats import repeats
from .core.policy import PREFIX, Policy

_UNPARSED = re.compile(r"Unable to parse ([^,]*) as an inventory source")
_SKIPPED = re.compile(r"Skipping (unexpected key |key \(\W*gpu|'\W*gpu)")
_AS_SAVED = re.compile(r"(\.ya?ml|\.json)?(\.txt)?$", re.IGNORECASE)
_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def require_whole_inventory(inventory: Any, loader: Any) -> None:
    """For the `InventoryManager` and `DataLoader` of a run, in Ansible's main process or a fork of it."""
    checks = (_warnings, _host_names, _variable_files, _ini_files)
    for mistake in chain(_arguments(loader), *(check(inventory) for check in checks)):
        raise InputError(mistake)


def _arguments(loader: Any) -> Iterator[str]:
    if "_raw_params" in load_extra_vars(loader):
        yield (
            "Ansible passes over a part of -e that is not NAME=VALUE. Write no spaces around the =, "
            "-e \"NAME='a b'\" for a value with spaces, and -e @FILE for a file."
        )


def _warnings(inventory: Any) -> Iterator[str]:
    # Ansible has no public record of its warnings, and it reads the inventory before any plugin of ours could listen.
    warnings = sorted(warning.removeprefix("[WARNING]:").strip() for warning in Display()._warns)
    for warning in warnings:
        if (source := _UNPARSED.match(warning)) and not _is_no_inventory(Path(source[1])):
            if _content(Path(source[1])).startswith(_BOMS):
                yield f"Ansible cannot read the inventory {source[1]}. Save it as UTF-8 without a BOM."
            causes = dict.fromkeys(_gist(cause) for cause in warnings if cause.startswith("Failed to parse inventory"))
            yield " ".join([f"Ansible cannot read the inventory {source[1]}.", *list(causes)[-3:]])
        elif _SKIPPED.match(warning) and not _holds_an_anchor(warning, inventory):
            yield f"Ansible passes over a part of the inventory: {_gist(warning)}"
        elif warning.startswith("Found duplicate mapping key"):
            origin = re.search(r"^Origin: (.*?)(:\d+)*$", warning, re.MULTILINE)
            content = _content(Path(origin[1])) if origin else b""
            # Ansible also warns of a key that overrides one from a << merge, which is what merges are for.
            if (PREFIX in warning or PREFIX.encode() in content) and (b"<<" not in content or repeats_a_key(content)):
                yield f"{_gist(warning)} Ansible takes only the last.{f' {origin[0]}' if origin else ''}"


def _is_no_inventory(path: Path) -> bool:
    """A folder, a file of comments, or a list of tasks such as a provider's."""
    try:
        top = None if path.is_dir() else yaml.compose(_content(path), yaml.SafeLoader)
    except yaml.YAMLError:
        return False
    if isinstance(top, yaml.SequenceNode):
        tasks = [item for item in top.value if isinstance(item, yaml.MappingNode)]
        return tasks == top.value and not any(PREFIX in str(key.value) for task in tasks for key, _ in task.value)
    return path.exists() and (top is None or top.tag.endswith(":null"))


def _holds_an_anchor(warning: str, inventory: Any) -> bool:
    key = re.match(r"Skipping unexpected key \((.*?)\) in group", warning)
    sources = (_content(Path(source)) for source in inventory._sources if "," not in source)
    return bool(key and any(re.search(re.escape(key[1].encode()) + rb": +&", source) for source in sources))


def _gist(warning: str) -> str:
    """Without any quotation from the file that may hold a secret."""
    return re.sub(r"(pass\w*|notify|store)\s*[:=].*", r"\1...", warning.splitlines()[0].rstrip("."))[:300] + "."


def _host_names(inventory: Any) -> Iterator[str]:
    for name in inventory.hosts:
        if not name.isprintable():
            yield f"The host {name.partition('=')[0]!a} has a BOM or a no-break space in its name. Remove it."
        elif name.startswith(PREFIX) and (variable := name.partition("=")[0])[len(PREFIX) :] in Policy.model_fields:
            yield f"Ansible takes {variable} for a host. Move it under vars, or in an INI file under [GROUP:vars]."


def _variable_files(inventory: Any) -> Iterator[str]:
    """Those that miss a host's or group's name by letter case, domain or extension. Others may be of former hosts."""
    sources = [Path(source) for source in inventory._sources if "," not in source]
    for base in {source if source.is_dir() else source.parent for source in sources}:
        for folder, names in ((base / "host_vars", inventory.hosts), (base / "group_vars", inventory.groups)):
            extensions = ("", *constants.YAML_FILENAME_EXTENSIONS)
            unread = [
                file
                for file in folder.glob("*")
                if not any(file.name.removesuffix(extension) in names for extension in extensions)
            ]
            alike = {key: name for name in names for key in (_short(name), name.lower())} if unread else {}
            for file in unread:
                stem = _AS_SAVED.sub("", file.name).lower()
                if stem in alike and PREFIX.encode() in _content(file):
                    yield f"Ansible does not read {file}, which holds gpufleet variables. Name it {alike[stem]}.yml."


def _ini_files(inventory: Any) -> Iterator[str]:
    for path in map(Path, filter(None, inventory._inventory.processed_sources)):  # A folder is listed as None.
        if path.suffix in (*constants.YAML_FILENAME_EXTENSIONS, ".toml") or "," in str(path) or not path.is_file():
            continue
        if (content := _content(path)).startswith(b"#!") or PREFIX.encode() not in content:
            continue
        # Every gate comes here, in a fork of its own. Ansible makes this folder for each run, and removes it.
        checked = Path(constants.DEFAULT_LOCAL_TMP) / f"gpufleet-checked-{hashlib.sha256(content).hexdigest()}"
        if checked.exists():
            continue
        if repeat := next(repeats(content.decode(errors="replace"), _hosts_in), ""):
            yield f"In {path}, {repeat}. Ansible takes only the last."
        else:
            with suppress(OSError):
                checked.touch()


def _hosts_in(pattern: str) -> list[str]:
    with suppress(AnsibleError, ValueError):
        return list(expand_hostname_range(pattern) or [pattern]) if detect_range(pattern) else [pattern]
    return [pattern]  # An IPv6 address has brackets too.


def _short(host: str) -> str:
    return host.lower().partition(".")[0]


def _content(path: Path) -> bytes:
    """Of a file, or of the files in a folder."""
    try:
        return b"".join(file.read_bytes() for file in (path, *path.glob("**/*")) if file.is_file())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
