"""The sushy-tools Redfish emulator, with TLS and authentication, in front of a lab host or of nothing."""

import json
import runpy
import shutil
import threading
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.lab.processes import lab_folder, run

USERNAME, PASSWORD = "operator", "lab-bmc-s3cret"


class LabBmc:
    """The emulator knows no serial number and no one-time boot, so both are added here.

    A test can set `intercept(request)` to answer in its place, and `edit(system)` to change the system's document.
    """

    def __init__(self, folder, host, stack):
        self.host, self.resets, self.boot_sources, self.power = host, [], [], "On"
        self.target, self.enabled, self.image = "Hdd", "Disabled", None
        self.intercept = self.edit = lambda _: None
        machine = host.hardware.state["now"]["machine"] if host else {"serial": "LAB0001", "uuid": str(uuid.uuid4())}
        self.serial, self.uuid, self.ca = machine["serial"], machine["uuid"], folder / "bmc.pem"
        run(
            *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"),
            *("-subj", "/CN=bmc", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "bmc.key", "-out", self.ca),
            cwd=folder,
        )
        port = stack.enter_context(_serving(self._emulator(folder, stack), (str(self.ca), str(folder / "bmc.key"))))
        self.url = f"https://127.0.0.1:{port}"
        self.image_url = f"http://127.0.0.1:{stack.enter_context(_serving(_image_server))}/installer.iso"

    @property
    def variables(self):
        """The host's inventory variables. Add `gpufleet_bmc_boot` to allow reprovisioning."""
        return {
            "gpufleet_bmc_url": self.url,
            "gpufleet_bmc_username": USERNAME,
            "gpufleet_bmc_password": PASSWORD,
            "gpufleet_bmc_ca": str(self.ca),
        }

    def power_state(self):
        return ("On" if self.host.powered else "Off") if self.host else self.power

    def reset(self, kind):
        self.resets.append(kind)
        if kind.endswith("On") and self.power_state() == "On":
            return
        self.power = "Off" if kind == "ForceOff" else "On"
        if self.host:
            self.host.power_off()
        if self.power == "On":
            self._boot()

    def _boot(self):
        source = "Hdd" if self.enabled == "Disabled" else self.target
        self.boot_sources.append(source)
        if self.enabled == "Once":
            self.enabled = "Disabled"
        if self.host and (source == "Pxe" or (source == "Cd" and self.image)):
            self.host.reinstall()
        elif self.host:
            self.host.power_on()

    def _emulator(self, folder, stack):
        # Imported here, as this plugin is loaded also where the lab is not installed.
        import bcrypt
        from flask import request

        (folder / "users").write_bytes(
            b"%s:%s" % (USERNAME.encode(), bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)))
        )
        app = runpy.run_module("sushy_tools.emulator.main")["app"]  # A copy of its own for each BMC.
        app.configure(
            extra_config={
                "SUSHY_EMULATOR_AUTH_FILE": str(folder / "users"),
                "SUSHY_EMULATOR_STATE_DIR": str(folder),
                "SUSHY_EMULATOR_FAKE_SYSTEMS": [{"uuid": self.uuid, "name": "lab", "power_state": "On", "nics": []}],
            }
        )
        type(app).systems = self._driver(app, stack)

        @app.before_request
        def before():
            if (answer := self.intercept(request)) is None and request.method == "PATCH":
                self.enabled = request.json["Boot"].get("BootSourceOverrideEnabled", self.enabled)
            return answer

        @app.after_request
        def after(response):
            if (request.endpoint, request.method, response.status_code) == ("system_resource", "GET", 200):
                system = json.loads(response.data) | {"SerialNumber": self.serial}
                system["Boot"]["BootSourceOverrideEnabled"] = self.enabled
                self.edit(system)
                response.data = json.dumps(system)
            return response

        return app

    def _driver(self, app, stack):
        from sushy_tools.emulator.resources.systems.fakedriver import FakeDriver

        def set_boot_image(_identity, _device, boot_image=None, write_protected=True):
            self.image = boot_image
            if boot_image:  # The emulator downloads each image into a temporary folder, and leaves that behind.
                stack.callback(shutil.rmtree, Path(boot_image).parent, ignore_errors=True)

        driver = type("LabDriver", (FakeDriver,), {}).initialize(app.config, app.logger)()
        driver.get_power_state = lambda _identity: self.power_state()
        driver.set_power_state = lambda _identity, kind: self.reset(kind)
        driver.get_boot_device = lambda _identity: self.target
        driver.set_boot_device = lambda _identity, target: setattr(self, "target", target)
        driver.set_boot_image = set_boot_image
        return driver


def _image_server(_environ, start_response):
    start_response("200 OK", [("Content-Type", "application/octet-stream")])
    return [b"an installer"]


@contextmanager
def _serving(app, tls=None):
    from werkzeug.serving import make_server

    server = make_server("127.0.0.1", 0, app, threaded=True, ssl_context=tls)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server.port
    finally:
        server.shutdown()


@pytest.fixture
def bmc():
    """`bmc(host)` starts the BMC of one of the `ssh_hosts`, and `bmc()` one with no host behind it."""
    with ExitStack() as stack:
        yield lambda host=None: LabBmc(stack.enter_context(lab_folder("bmc")), host, stack)
