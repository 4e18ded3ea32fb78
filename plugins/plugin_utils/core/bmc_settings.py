"""The part of the policy that says how to reach a host's BMC."""

from urllib.parse import urlsplit

from netaddr import AddrFormatError, IPNetwork
from pydantic import SecretStr, field_validator

from .values import Duration, Names, Settings, Timeout, typed

NO_BOOT, NETWORK_BOOT = "none", "network"
IMAGE_SCHEMES = ("http", "https", "nfs", "cifs", "smb")


class BmcPolicy(Settings):
    bmc_url: str = ""
    """The host's Redfish service, such as `https://10.1.0.17`. It gives `power_cycle`, and the BMC's health."""
    bmc_username: str = ""
    """The BMC account. It needs to read systems, reset them and set their boot source."""
    bmc_password: SecretStr = SecretStr("")
    """That account's password. Keep it in Ansible Vault."""
    bmc_ca: str = ""
    """A PEM file on the controller that the BMC's certificate must chain to. Empty means the public authorities."""
    bmc_networks: Names = ()
    """The ranges that BMCs are in, such as `10.1.0.0/16`. Credentials go to no other address. Empty allows any."""
    bmc_timeout: Timeout = typed("60s")
    """How long one operation on the BMC may take."""
    bmc_interval: Duration = typed("1h")
    """How often sweeps read the health of a sound host from its BMC. With `0s` they never ask the BMC."""
    bmc_boot: str = NO_BOOT
    """What `reprovision` boots once: `network`, the URL of an image for virtual media, or `none` to never do so."""

    @property
    def reads_bmc(self) -> bool:
        return bool(self.bmc_url and self.bmc_interval)

    @field_validator("bmc_url")
    @classmethod
    def _https_origin(cls, value: str) -> str:
        if not (value := value.strip()):
            return ""
        url = urlsplit(value if "://" in value else f"https://{value}")
        if url.scheme != "https":
            raise ValueError("the BMC's password is sent only over verified TLS; write https://ADDRESS")
        if url.username is not None:
            raise ValueError("it holds credentials; put them in gpufleet_bmc_username and gpufleet_bmc_password")
        if not url.hostname or url.port == 0 or url.path.rstrip("/").lower() not in ("", "/redfish", "/redfish/v1"):
            raise ValueError("it is not a BMC's address; write https://ADDRESS or https://ADDRESS:PORT")
        return f"https://{url.netloc.lower()}"

    @field_validator("bmc_networks")
    @classmethod
    def _ranges(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        try:
            return tuple(str(IPNetwork(network.strip()).cidr) for network in value)
        except AddrFormatError:
            raise ValueError("it is not a list of address ranges such as 10.1.0.0/16") from None

    @field_validator("bmc_boot")
    @classmethod
    def _boot_source(cls, value: str) -> str:
        if (word := value.strip().lower()) in (NO_BOOT, NETWORK_BOOT):
            return word
        url = urlsplit(value.strip())
        if url.scheme not in IMAGE_SCHEMES or not url.hostname:
            raise ValueError("write none, network, or the URL of an image, such as https://boot.example.org/node.iso")
        if url.username is not None:
            raise ValueError("it holds credentials, and the policy is recorded with each action")
        return value.strip()
