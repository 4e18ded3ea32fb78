"""The role writes to a temporary folder, with `schedule_activate` off: nothing here reaches the machine's systemd."""

import shutil

import pytest

from tests.site import BIN, Site


@pytest.fixture
def site(tmp_path):
    (tmp_path / "units").mkdir()
    return Site(
        tmp_path, {"controller": {"ansible_connection": "local", "ansible_python_interpreter": str(BIN / "python")}}
    )


def schedule(site, status=0, **inputs):
    inputs = {"command": str(BIN / "gpufleet"), "inventory": "/etc/my fleet/100%.yml", "user": "daemon", **inputs}
    inputs |= {"unit_dir": str(site.folder / "units"), "activate": False}
    variables = {f"schedule_{name}": value for name, value in inputs.items()}
    return site.play(roles=[{"role": "gpufleet.repair.schedule", "vars": variables}], status=status).stdout


def units(site):
    files = sorted((site.folder / "units").iterdir())
    if files and shutil.which("systemd-analyze"):
        said = site.run("systemd-analyze", "verify", "--man=no", *files).stderr
        assert "gpufleet" not in said
    return {file.name: file.read_text() for file in files}


def test_a_timer_then_a_watch_then_nothing(site):
    schedule(site, kind="timer", interval="1h30m", environment_file="/etc/gpufleet.env")
    written = units(site)
    assert "OnUnitActiveSec=1h30m" in written["gpufleet.timer"]
    assert "TimeoutStartSec=6h" in written["gpufleet.service"]
    assert '"sweep" "--inventory" "/etc/my fleet/100%%.yml"\n' in written["gpufleet.service"]

    arguments = ["-e", 'a="$HOME"\nUser=root']
    schedule(site, arguments=arguments)
    [service] = units(site).values()
    assert '"watch" "--interval" "5m"' in service
    assert r'"-e" "a=\"$$HOME\"\nUser=root"' in service
    assert "changed=0" in schedule(site, arguments=arguments)

    schedule(site, kind="none")
    assert units(site) == {}


@pytest.mark.parametrize(("name", "value"), [("interval", "5"), ("inventory", "fleet.yml"), ("user", "a\nUser=root")])
def test_a_bad_input_writes_nothing(site, name, value):
    assert f"schedule_{name}" in schedule(site, status=2, **{name: value}).partition("fatal:")[2]
    assert units(site) == {}
