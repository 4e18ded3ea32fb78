import pytest

from tests.site import UNATTENDED, Site


@pytest.fixture
def site(tmp_path):
    """One stand-in host that may be rebooted and restored unattended after Xid 79."""
    return Site.standin(tmp_path, hosts=1, **UNATTENDED)
