import pytest

from tests.checks.modules import create_host


@pytest.fixture
def host(tmp_path):
    return create_host(tmp_path / "node-1", gpus=2, ports=0)
