"""The manual names only pages, headings, variables and commands that exist."""

import re
from pathlib import Path

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import PREFIX, Policy
from gpufleet.cli import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"```.*?```", re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file)


def test_the_readme_leads_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {file for file, _ in links(PAGES[0])}


@each_page
def test_variables_exist(page):
    # Metrics have the same prefix, and a test of the reports compares them with what is served.
    text = re.sub(r"\n## Prometheus\n.*?(?=\n## |\Z)", "", page.read_text(), flags=re.DOTALL)
    variables = {PREFIX + field for field in Policy.model_fields}
    named = set(re.findall(rf"\b{PREFIX}[\w*]+", text))
    assert {name for name in named if not any(re.fullmatch(name.replace("*", ".*"), v) for v in variables)} == set()


@each_page
def test_commands_exist(page):
    text = page.read_text()
    code = [*re.findall(r"`([^`]+)`", prose(page)), *re.findall(r"```(?:sh|console)\n(.*?)```", text, re.DOTALL)]
    named = {name for piece in code for name in re.findall(r"(?<![\w.-])gpufleet\s+([a-z][a-z-]*)", piece)}
    # AWX has a template of this name, for all the orders.
    assert named - COMMANDS.keys() <= ({"order"} if page.name == "awx.md" else set())
