import pytest

from gpufleet.standin.host import StandinHost


@pytest.fixture
def host(tmp_path):
    return StandinHost.create(tmp_path / "node-1", gpus=2, ports=0)
