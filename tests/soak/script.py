"""All that the seed decides: each host's faults and jobs, what people answer, and the strikes."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, count, islice

GPUS = 2
NEVER = 10**6
# gpufleet gives up on a host after 10 reboots in a week at most, so a longer soak needs more hosts.
INCIDENTS_A_HOST = 6
FEWEST_HOSTS = 4
CONSENT = {
    "xid_79": ["reboot", "restore"],
    "xid_119": ["interrupt", "reset_gpu", "reboot", "restore"],
    "rdma_link_down": ["reboot"],
    "gpu_worn_out": ["service", "restore"],
}


@dataclass(frozen=True)
class Fault:
    name: str
    """As the consent names it."""
    inject: Callable
    cures: tuple = ("reboot",)
    survives: int = 0
    """How many repairs fail to cure it."""


def _falls_off_the_bus(hardware, gpu):
    hardware.xid(79, gpu)
    hardware.set_gpu(gpu, lost=True)


OFF_THE_BUS = Fault("xid_79", _falls_off_the_bus)
FIRMWARE = Fault("xid_119", lambda hardware, gpu: hardware.xid(119, gpu), ("reset_gpu", "reboot"))
MEMORY = Fault("xid_95", lambda hardware, gpu: hardware.xid(95, gpu), ("reset_gpu", "reboot"))
LINK = Fault("rdma_link_down", lambda hardware, port: hardware.set_port(port, state="DOWN"))
STUBBORN = Fault("xid_79", lambda hardware, gpu: hardware.xid(79, gpu, lasting=True), survives=1)
INCURABLE = Fault("xid_79", STUBBORN.inject, survives=NEVER)
WORN_OUT = Fault("gpu_worn_out", lambda hardware, gpu: hardware.set_gpu(gpu, True, flags=["remap_failed"]), cures=())


@dataclass(frozen=True)
class Story:
    fault: Fault
    answer: str = "approve"
    """To a request for a repair: `approve`, `deny`, `relent` after a denial, or `ignore`."""
    cordon: str = ""
    """An administrator has cordoned the node, and `lifts` that after the repair, or `keeps` it."""

    @property
    def ends_closed(self):
        return self.fault is INCURABLE or self.answer in ("deny", "ignore") or self.cordon == "keeps"


# A short soak takes the first few of each list.
STORIES = (
    *(Story(OFF_THE_BUS), Story(MEMORY), Story(FIRMWARE, cordon="lifts"), Story(LINK), Story(STUBBORN)),
    *(Story(FIRMWARE), Story(MEMORY, "relent"), Story(OFF_THE_BUS), Story(LINK, cordon="lifts"), Story(WORN_OUT)),
)
ENDINGS = (Story(MEMORY, "ignore"), Story(MEMORY, "deny"), Story(INCURABLE), Story(OFF_THE_BUS, cordon="keeps"))
JOBS = ("long", "checkpointing", "batch", "service", "", "")
STRIKES = ("kill", "power", "store", "scheduler", "ssh")
# The entries of the history that a strike waits for.
MOMENTS = ("module", "closed", "stopped", "logs", "logs", "reboot", "reboot", "reset", "boot", "boot", "opened")


@dataclass(frozen=True)
class Incident:
    story: Story
    device: int
    job: str
    """The kind of job that runs on the host when the fault comes."""


@dataclass(frozen=True)
class Strike:
    kind: str
    moment: str
    delay: float
    length: float
    spares: tuple
    """The hosts whose SSH stays up."""


class Script:
    def __init__(self, seed, incidents):
        self.chance = random.Random(seed)
        endings = ENDINGS[: incidents // 4]
        repaired = incidents - len(endings)
        busy = max(min(repaired, FEWEST_HOSTS), math.ceil(repaired / INCIDENTS_A_HOST))
        stories, jobs = self._deal(STORIES, repaired), self._deal(JOBS, repaired)
        course = [Incident(story, self.chance.randrange(GPUS), job) for story, job in zip(stories, jobs, strict=True)]
        # Some hosts have one fault that keeps them closed throughout. Others stay sound, so that work can move.
        courses = [course[first::busy] for first in range(busy)] + [[Incident(story, 0, "")] for story in endings]
        courses += [[] for _ in range(1 + busy // 8)]
        self.incidents = {f"node-{number + 1}": course for number, course in enumerate(courses)}
        self.hosts, self.repairs_at_once = list(self.incidents), max(2, busy // 3)
        self.strikes = [self.strike(kind) for kind in self._deal(STRIKES, max(len(STRIKES), incidents // 2))]

    def strike(self, kind):
        delay = self.chance.choice((0, 0.2, 2)) * self.chance.random()
        spares = tuple(self.chance.sample(self.hosts, self.chance.choice((0, len(self.hosts) // 2))))
        return Strike(kind, self.chance.choice(MOMENTS), delay, self.chance.uniform(1, 6), spares)

    def _deal(self, cards, wanted):
        """From shuffled decks, one after another, so that every card comes up."""
        deck = cards[:wanted]
        return list(islice(chain.from_iterable(self.chance.sample(deck, len(deck)) for _ in count()), wanted))
