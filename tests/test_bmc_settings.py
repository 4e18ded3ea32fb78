import pytest
from pydantic import ValidationError

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.bmc_settings import BmcPolicy


@pytest.mark.parametrize("typed", ["bmc-7.example.org", " HTTPS://BMC-7.example.org/redfish/v1/ "])
def test_an_address_is_read_as_people_type_it(typed):
    assert BmcPolicy(bmc_url=typed).bmc_url == "https://bmc-7.example.org"


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("bmc_url", "http://bmc-7.example.org", "only over verified TLS"),
        ("bmc_url", "https://root:pw@bmc-7.example.org", "put them in gpufleet_bmc_username"),
        ("bmc_url", "https://bmc-7.example.org/login", "not a BMC's address"),
        ("bmc_networks", "10.1.0.0/33", "address ranges"),
        ("bmc_timeout", "0s", "longer than 0s"),
        ("bmc_boot", "pxe", "write none, network"),
        ("bmc_boot", "https://root:pw@boot.example.org/node.iso", "holds credentials"),
    ],
)
def test_a_bad_value_gets_advice(name, value, advice):
    with pytest.raises(ValidationError, match=advice):
        BmcPolicy(**{name: value})


def test_the_password_is_hidden_also_when_yaml_read_it_as_a_number():
    policy = BmcPolicy(bmc_password=987654)
    assert policy.bmc_password.get_secret_value() == "987654"
    assert "987654" not in repr(policy) + policy.model_dump_json()
