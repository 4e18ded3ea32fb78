"""The Redfish provider against the sushy-tools emulator."""

import io
import logging
import threading
import traceback
from uuid import UUID

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.bmc_settings import BmcPolicy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import ProviderError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.providers.redfish import Bmc, BmcHealth
from tests.lab.bmc import PASSWORD

pytestmark = pytest.mark.lab

OTHER_UUID = "4c4c4544-0042-3510-8054-b4c04f564433"


def client(lab, **settings):
    return Bmc(BmcPolicy(**{name.removeprefix("gpufleet_"): value for name, value in lab.variables.items()} | settings))


def identified(lab, **settings):
    provider = client(lab, **settings)
    provider.identify(lab.serial, lab.uuid)
    return provider


def allow_resets(lab, *kinds):
    lab.edit = lambda system: system["Actions"]["#ComputerSystem.Reset"].update(
        {"ResetType@Redfish.AllowableValues": kinds}
    )


def is_reset(request):
    return request.path.endswith("ComputerSystem.Reset")


@pytest.fixture
def released():
    """What a BMC that hangs waits for."""
    event = threading.Event()
    yield event
    event.set()


def test_a_power_cycle_restarts_the_host_and_turns_on_one_that_is_off(ssh_hosts, bmc):
    (host,) = ssh_hosts(1)
    lab = bmc(host)
    provider = identified(lab, bmc_networks="127.0.0.0/8")
    assert provider.health() == BmcHealth(power="On", health="OK")

    provider.power_cycle()
    host.wait_up(boots=1)
    host.power_off()
    assert provider.health().power == "Off"
    provider.power_cycle()
    host.wait_up(boots=2)

    assert lab.resets == ["ForceRestart", "On"]
    assert host.run("hostname") == "node-1\n"


@pytest.mark.parametrize("source", ["Pxe", "Cd"])
def test_reprovisioning_boots_the_installer_once(ssh_hosts, bmc, source):
    (host,) = ssh_hosts(1)
    lab, old_key = bmc(host), host.public_key
    provider = identified(lab, bmc_boot="network" if source == "Pxe" else lab.image_url)

    provider.reprovision()
    new_key = host.public_key
    provider.power_cycle()
    assert old_key != new_key == host.public_key
    provider.reprovision()
    assert lab.boot_sources == [source, "Hdd", source]


def test_a_bmc_that_would_boot_the_installer_for_ever_is_not_reset(bmc):
    lab = bmc()
    lab.edit = lambda system: system["Boot"].update(BootSourceOverrideEnabled="Continuous")
    with pytest.raises(ProviderError, match="reads back Pxe Continuous"):
        identified(lab, bmc_boot="network").reprovision()
    assert (lab.resets, lab.target) == ([], "Hdd")


def test_a_boot_source_that_waits_in_a_settings_resource_is_read_back_there(bmc):
    lab, pending = bmc(), {"BootSourceOverrideTarget": "None", "BootSourceOverrideEnabled": "Disabled"}
    staged = {"Boot": dict(pending), "@Redfish.Settings": {"SettingsObject": {"@odata.id": "/pending"}}}
    lab.edit = lambda system: system.update(staged)

    def settings(request):
        if request.path != "/pending":
            return None
        pending.update(request.json["Boot"] if request.method == "PATCH" else {})
        return {"Boot": pending}

    lab.intercept = settings
    identified(lab, bmc_boot="network").reprovision()
    assert (list(pending.values()), lab.resets) == (["Pxe", "Once"], ["ForceRestart"])


def test_a_refused_reset_leaves_no_installer_next_in_line(bmc):
    lab = bmc()
    lab.intercept = lambda request: ({"error": {"message": "In lockdown"}}, 409) if is_reset(request) else None
    with pytest.raises(ProviderError, match="In lockdown"):
        identified(lab, bmc_boot="network").reprovision()
    assert (lab.target, lab.enabled) == ("Hdd", "Disabled")


@pytest.mark.parametrize(("enabled", "boots_from"), [("Once", "Hdd"), ("Continuous", "Pxe")])
def test_a_power_cycle_drops_a_leftover_installer_but_not_a_sites_network_boot(bmc, enabled, boots_from):
    lab = bmc()
    lab.target, lab.enabled = "Pxe", enabled
    identified(lab).power_cycle()
    assert lab.boot_sources == [boots_from]


def test_nothing_is_reprovisioned_by_default(bmc):
    with pytest.raises(ProviderError, match="set gpufleet_bmc_boot"):
        identified(bmc()).reprovision()


RESETS = {
    "a real power cycle is preferred": (["On", "ForceRestart", "PowerCycle"], ["PowerCycle"]),
    "off and on stand in for a restart": (["On", "ForceOff"], ["ForceOff", "On"]),
    "a BMC that does not say gets the usual one": ([], ["ForceRestart"]),
}


@pytest.mark.parametrize(("allowed", "sent"), RESETS.values(), ids=list(RESETS))
def test_the_reset_is_one_that_the_bmc_allows(bmc, allowed, sent):
    lab = bmc()
    allow_resets(lab, *allowed)
    identified(lab).power_cycle()
    assert lab.resets == sent


def test_a_host_that_could_not_be_turned_on_again_is_not_turned_off(bmc):
    lab = bmc()
    allow_resets(lab, "ForceOff", "GracefulRestart")
    with pytest.raises(ProviderError, match="only ForceOff, GracefulRestart"):
        identified(lab).power_cycle()
    assert lab.resets == []


def test_identity_is_read_as_firmware_writes_it(bmc):
    lab = bmc()
    swapped = str(UUID(bytes=UUID(lab.uuid).bytes_le))
    lab.edit = lambda system: system.update(SKU="7XK2TAG")
    for serial, uuid in [(" lab0001\n", ""), ("Not Specified", lab.uuid.upper()), ("", swapped), ("7XK2TAG", lab.uuid)]:
        provider = client(lab)
        provider.identify(serial, uuid)
        assert provider.health().power == "On"


def test_another_machines_bmc_is_never_reset(bmc):
    lab = bmc()
    provider = identified(lab)
    for serial, uuid in [("LAB0002", OTHER_UUID), ("LAB0002", lab.uuid), (lab.serial, OTHER_UUID)]:
        with pytest.raises(ProviderError, match=f"has serial {serial} .* manages serial LAB0001"):
            provider.identify(serial, uuid)
    lab.serial = "To Be Filled By O.E.M."
    with pytest.raises(ProviderError, match="no serial number or UUID"):
        provider.identify(lab.serial, str(UUID(int=0)))
    with pytest.raises(ProviderError, match="but it manages"):
        provider.identify("LAB0001", "")
    with pytest.raises(ProviderError, match="not checked against the host"):
        provider.power_cycle()
    assert lab.resets == []


@pytest.mark.parametrize(
    ("status", "health"), [({"Health": "OK", "HealthRollup": "Critical"}, "Critical"), ({}, "unknown")]
)
def test_health_is_the_worst_that_the_bmc_says(bmc, status, health):
    lab = bmc()
    lab.edit = lambda system: system.update(Status=status)
    assert identified(lab).health().health == health


WRONG = {
    "an unknown authority": ({"bmc_ca": ""}, "TLS failed"),
    "a missing authority": ({"bmc_ca": "/nowhere/ca.pem"}, "does not exist"),
    "a wrong password": ({"bmc_password": "wröng"}, "refused gpufleet_bmc_username"),
    "an address out of range": ({"bmc_networks": ["10.1.0.0/16"]}, "127.0.0.1 is outside gpufleet_bmc_networks"),
}


@pytest.mark.parametrize(("settings", "cause"), WRONG.values(), ids=list(WRONG))
def test_a_wrong_setting_is_named(bmc, settings, cause):
    with pytest.raises(ProviderError, match=cause):
        identified(bmc(), **settings)


def test_a_link_to_another_server_is_not_followed(bmc):
    lab, other, reached = bmc(), bmc(), []
    other.intercept = reached.append
    lab.edit = lambda system: system["Actions"]["#ComputerSystem.Reset"].update(target=f"{other.url}/redfish/v1")
    with pytest.raises(ProviderError, match="credentials go nowhere else"):
        identified(lab).power_cycle()
    assert reached == []


FAILURES = {
    "busy, in words that sushy would retry": (({"error": {"message": "SYS518 not ready"}}, 503), "SYS518"),
    "a redirect": (("", 302, {"Location": "/redfish/v1/"}), "redirect"),
    "a task that fails": (("", 202, {"Location": "/task"}), "ended as Exception. No power"),
    "a task that completes badly": (("", 202, {"Location": "/critical"}), "ended as Critical. No power"),
    "a missing licence": (({"error": {"message": "Not licensed"}}, 403), "lacks the right: Not licensed"),
    "the password in its answer": (({"error": {"message": f"Bad {PASSWORD}"}}, 400), r"Bad \*+"),
}


@pytest.mark.parametrize(("answer", "cause"), FAILURES.values(), ids=list(FAILURES))
def test_a_failed_reset_is_sent_once_and_reported_without_the_password(bmc, caplog, monkeypatch, answer, cause):
    lab, sent = bmc(), []
    caplog.set_level(logging.DEBUG)
    log = io.StringIO()
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(log)])

    def fail(request):
        if request.path in ("/task", "/critical"):
            state = "Exception" if request.path == "/task" else "Completed"
            return {"TaskState": state, "TaskStatus": "Critical", "Messages": [{"Message": "No power"}]}
        if not is_reset(request):
            return None
        sent.append(request.path)
        return answer

    lab.intercept = fail
    with pytest.raises(ProviderError, match=cause) as failure:
        identified(lab).power_cycle()
    assert len(sent) == 1
    assert PASSWORD not in "".join(traceback.format_exception(failure.value)) + log.getvalue()


@pytest.mark.parametrize("trickles", [False, True])
def test_a_bmc_that_hangs_in_a_reset_meets_the_deadline_and_is_not_asked_again(bmc, released, trickles):
    lab, sent = bmc(), []

    def hang(request):
        if not is_reset(request):
            return None
        sent.append(request.path)
        trickle = (b" " for _ in iter(lambda: released.wait(0.1), True))
        return trickle if trickles else b"".join(trickle)

    lab.intercept = hang
    with pytest.raises(ProviderError, match="did not finish in 3s"):
        identified(lab, bmc_timeout="3s").power_cycle()
    assert len(sent) == 1


def test_a_bmc_that_falters_while_the_host_is_off_still_turns_it_on(bmc):
    lab, busy = bmc(), iter([("", 503), ("", 500)])
    allow_resets(lab, "On", "ForceOff")
    lab.intercept = lambda request: next(busy, None) if lab.power == "Off" and request.method == "GET" else None
    identified(lab).power_cycle()
    assert (lab.resets, list(busy)) == (["ForceOff", "On"], [])


def test_a_bmc_that_answers_only_compressed_is_read(bmc):
    lab = bmc()
    lab.intercept = lambda request: None if "gzip" in request.headers["Accept-Encoding"] else ("", 406)
    assert identified(lab).health().power == "On"


def test_an_empty_settings_resource_hides_no_leftover_installer(bmc):
    lab, pending = bmc(), dict.fromkeys(("BootSourceOverrideTarget", "BootSourceOverrideEnabled"))
    live = {"BootSourceOverrideTarget": "Pxe", "BootSourceOverrideEnabled": "Once"}
    staged = {"Boot": live, "@Redfish.Settings": {"SettingsObject": {"@odata.id": "/pending"}}}
    lab.edit = lambda system: system.update(staged)
    lab.intercept = lambda request: {"Boot": pending} if request.path == "/pending" else None
    with pytest.raises(ProviderError, match="still boots from Pxe"):
        identified(lab).power_cycle()
    assert lab.resets == []


def test_the_image_goes_into_a_drive_that_takes_one(bmc):
    """A GPU baseboard's manager has no drives, and a drive for the browser console has no action to insert."""
    lab = bmc()
    drive = f"/redfish/v1/Systems/{lab.uuid}/VirtualMedia/Cd"
    pages = {
        "/hmc": {"Id": "hmc"},
        "/bmc": {"Id": "bmc", "VirtualMedia": {"@odata.id": "/drives"}},
        "/drives": {"Members": [{"@odata.id": "/console"}, {"@odata.id": drive}]},
        "/console": {"Id": "console", "MediaTypes": ["CD"]},
    }

    def manage(system):
        del system["VirtualMedia"]
        system["Links"]["ManagedBy"] = [{"@odata.id": "/hmc"}, {"@odata.id": "/bmc"}]

    lab.edit = manage
    lab.intercept = lambda request: pages[request.path] | {"Name": "lab"} if request.path in pages else None
    identified(lab, bmc_boot=lab.image_url).reprovision()
    assert (lab.boot_sources, bool(lab.image)) == (["Cd"], True)


def test_a_login_page_is_not_a_bmc(bmc):
    lab = bmc()
    lab.intercept = lambda request: "<html>Log in</html>" if request.path.endswith("Systems") else None
    with pytest.raises(ProviderError, match="not understood"):
        identified(lab)
