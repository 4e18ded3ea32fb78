import pytest

from tests.kernel_log.logs import LogHost


@pytest.fixture
def host(tmp_path, monkeypatch):
    return LogHost(tmp_path / "host", monkeypatch)
