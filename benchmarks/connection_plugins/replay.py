"""Answers every module with a healthy host's evidence, so that only the controller works."""

import json
from typing import Any

from ansible.plugins.connection import ConnectionBase

from gpufleet.standin.facts import healthy_facts

DOCUMENTATION = """
name: replay
short_description: Replay a healthy host's evidence
description: It stands in for hosts in the scale benchmark, and needs pipelining.
extends_documentation_fragment: connection_pipelining
"""


class Connection(ConnectionBase):
    transport = "replay"
    has_pipelining = True

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        facts = healthy_facts(str(self._play_context.remote_addr), gpus=8, ports=8)
        return 0, json.dumps({"changed": False, "facts": facts}).encode(), b""

    def _nothing(self, *_: Any) -> None:
        pass

    _connect = put_file = fetch_file = close = _nothing
