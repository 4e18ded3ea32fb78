"""Histories from the real decision core, in a real store, and the command that reads them."""

import json
import time
from html.parser import HTMLParser

from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.draft import Plan
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import MINUTE, parse_duration
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.store import Store
from gpufleet.cli import build
from gpufleet.simulation.engine import Simulation
from gpufleet.simulation.scenario import Scenario

UNATTENDED = {"gpufleet_mode": "automatic", "gpufleet_consent": {"xid_79": ["reboot", "restore"]}}


class Past:
    """A scenario that ended a moment ago. `start` and `end` are its times."""

    def __init__(self, folder, until, skipping=True, **scenario):
        self.end = time.time() // MINUTE * MINUTE
        self.start = self.end - parse_duration(until)
        recent = type("Recent", (Simulation,), {"EPOCH": self.start})
        simulation = recent(Scenario.model_validate({**scenario, "until": until}), skipping)
        simulation.run()
        self.events, self.store = simulation.events, Store(str(folder / "store.db"))
        self.store.change(lambda *_: Plan(events=self.events, records=simulation.records))


def gpufleet(store, command, *arguments):
    """In this process, so an error is raised and not printed."""
    arguments = [command, "--store", str(store.location), *map(str, arguments)]
    result = CliRunner().invoke(build(command), arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def as_json(store, command, *arguments):
    return json.loads(gpufleet(store, command, "--json", *arguments))


def metrics(store):
    """Each value, by its name without the prefix and then its labels' values."""
    families = text_string_to_metric_families(gpufleet(store, "report", "--metrics", "-"))
    samples = (sample for family in families for sample in family.samples)
    return {(one.name.removeprefix("gpufleet_"), *one.labels.values()): one.value for one in samples}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self._words = [], set(), []
        self.feed(html)

    @property
    def text(self):
        return " ".join(self._words)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(attrs)

    def handle_data(self, data):
        self._words += data.split()
