import pytest

from gpufleet.standin.host import StandinHost
from tests.detection.rig import Rig


@pytest.fixture
def host(tmp_path):
    host = StandinHost.create(tmp_path / "node-1", gpus=4, ports=2)
    yield host
    host.mend()  # Ends whatever still plays a stuck probe.


@pytest.fixture
def rig(host):
    return Rig(host)
