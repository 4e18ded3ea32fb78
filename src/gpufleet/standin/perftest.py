"""A stand-in RDMA network. Run as a script, it is a host's `ib_write_bw`, whose two ends meet through files."""

from __future__ import annotations

import argparse
import fcntl
import json
import os
import shlex
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .host import StandinHost

Json = dict[str, Any]

EFFICIENCY = 0.975
_RULE = "-" * 87


class StandinFabric:
    """Each host hangs on the switch that it was created with, and the switches meet at a spine."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).absolute()

    @classmethod
    def create(cls, folder: Path | str, hosts: Iterable[StandinHost]) -> StandinFabric:
        fabric = cls(folder)
        fabric.folder.mkdir(parents=True)
        (fabric.folder / "limits.json").write_text("{}")
        for host in hosts:
            command = [str(Path(sys.executable).resolve()), "-IS", __file__, str(fabric.folder), str(host.folder)]
            host.add_command("ib_write_bw", f'exec {shlex.join(command)} "$@"')
        return fabric

    @property
    def limits(self) -> dict[str, float]:
        return dict(json.loads((self.folder / "limits.json").read_text()))

    @property
    def runs(self) -> list[Json]:
        """Each meeting's `server`, `client`, `port` and `speed`."""
        file = self.folder / "runs"
        return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []

    def limit(self, part: str, gigabits: float) -> None:
        """Slow down `node-1`, `node-1 mlx5_0/1`, `leaf-1` or `leaf-1 uplink`, unseen by probes. At 0, writes fail."""
        (self.folder / "limits.json").write_text(json.dumps({**self.limits, part: gigabits}))

    def serve(self, own: Json, tcp_port: int) -> float:
        door = self.folder / f"{own['host']}.{tcp_port}"
        answer = self.folder / f"{os.urandom(8).hex()}.answer"
        with answer.with_suffix(".draft").open("w") as draft:
            # The lock ends with this process, as a listening socket does.
            fcntl.flock(draft, fcntl.LOCK_EX)
            json.dump({**own, "answer": str(answer)}, draft)
            draft.flush()
            Path(draft.name).replace(door)
            while not (answer.exists() and answer.read_text()):
                time.sleep(0.05)
        speed = float(answer.read_text())
        answer.unlink()
        return speed

    def connect(self, own: Json, address: str, tcp_port: int) -> float | None:
        """None if no server listens there."""
        door = self.folder / f"{address.partition('.')[0]}.{tcp_port}"
        try:
            with door.open() as file:
                server = json.load(file)
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except FileNotFoundError:
            return None
        except BlockingIOError:
            door.unlink()
            speed = self._speed(own, server)
            with (self.folder / "runs").open("a") as runs:
                run = {"server": server["host"], "client": own["host"], "port": own["port"], "speed": speed}
                runs.write(json.dumps(run) + "\n")
            Path(server["answer"]).write_text(str(speed))
            return speed
        return None

    def _speed(self, *ends: Json) -> float:
        switches, limits = {end["switch"] for end in ends}, self.limits
        way = [*switches, *(f"{switch} uplink" for switch in switches if len(switches) > 1)]
        way += [part for end in ends for part in (end["host"], f"{end['host']} {end['port']}")]
        rates = [*(float(end["rate"]) for end in ends), *(limits[part] for part in way if part in limits)]
        return EFFICIENCY * min(rates)


def _ib_write_bw(fabric: StandinFabric, state: Json, options: argparse.Namespace) -> str:
    """Prints what the tool prints, and returns its complaint, if it has one."""
    name = f"{options.d}/{options.i}"
    port = next((port for port in state["now"]["ports"] if port["name"] == name and port["present"]), None)
    if port is None:
        return f"IB device {options.d} not found\n Unable to find the Infiniband/RoCE device"
    if port["state"] != "ACTIVE":
        return f" Port number {options.i} state is Down\n Couldn't set the link layer"
    own = {"host": state["name"], "switch": state["switch"], "port": name, "rate": port["rate"]}
    speed = fabric.connect(own, options.server, options.p) if options.server else fabric.serve(own, options.p)
    if speed is None:
        return f"Couldn't connect to {options.server}:{options.p}\nUnable to open file descriptor for socket connection"
    print(f"{_RULE}\n                    RDMA_Write BW Test\n Dual-port       : OFF\t\tDevice         : {options.d}")
    print(f" Number of qps   : 1\t\tTransport type : IB\n Mtu             : 4096[B]\n Link type       : IB\n{_RULE}")
    print(" #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]", flush=True)
    if not speed and options.server:
        return " Completion with error at client\n Failed status 12: wr_id 0 syndrom 0x81"
    if not speed:
        return " Failed to exchange data between server and clients"
    messages = speed * 1e9 / 8 / options.s
    print(
        f" {options.s:<10} {round(messages * options.D):<16} 0.00               {speed:.2f} \t\t   {messages / 1e6:f}"
    )
    print(_RULE)
    return ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="ib_write_bw")
    parser.add_argument("server", nargs="?")
    parser.add_argument("-d", required=True)
    for flag, default in (("-i", 1), ("-p", 18515), ("-s", 65536), ("-D", 1), ("-x", 0), ("--use_cuda", 0)):
        parser.add_argument(flag, type=int, default=default)
    parser.add_argument("-F", action="store_true")
    parser.add_argument("--report_gbits", action="store_true", required=True)
    hardware = json.loads(Path(sys.argv[2], "state.json").read_text())
    sys.exit(_ib_write_bw(StandinFabric(sys.argv[1]), hardware, parser.parse_args(sys.argv[3:])) or 0)
