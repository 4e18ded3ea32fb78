"""The objects in deploy/awx, and what AWX makes of them when a job starts."""

from types import SimpleNamespace

import yaml

from tests.awx.api import render
from tests.site import ROOT

DEPLOY = ROOT / "deploy/awx"


def load(kind):
    return yaml.safe_load((DEPLOY / f"objects/{kind}.yml").read_text())


def named(kind, name):
    (found,) = (each for each in load(kind) if each["name"] == f"gpufleet {name}")
    return found


def questions(template):
    return {each["variable"]: each for each in load("surveys").get(f"gpufleet {template}", {}).get("spec", ())}


def accept(template, answers):
    """The extra variables of a launch with these answers (main/models/mixins.py)."""
    asked = questions(template)
    assert {name for name, question in asked.items() if question["required"]} <= set(answers) <= set(asked)
    assert all(answer in asked[name].get("choices", [answer]) for name, answer in answers.items())
    return {name: question["default"] for name, question in asked.items() if "default" in question} | answers


def inject(credential_type, **inputs):
    """A credential's `file`, `env` and `extra_vars` (main/models/credential.py). An empty input is undefined."""
    tower = SimpleNamespace(filename="/runner/env/file")
    return render(named("credential_types", credential_type)["injectors"], {**inputs, "tower": tower})


def unsafe_yaml(variables):
    """AWX tags every string of a job's variables, keys included (main/utils/safe_yaml.py)."""

    class Dumper(yaml.SafeDumper):
        pass

    Dumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("!unsafe", text))
    return yaml.dump(variables, Dumper=Dumper)
