"""From a kubeconfig or a pod's service account to a connection, through the official client."""

import os
import ssl
import tempfile
from dataclasses import dataclass, field
from typing import Any

import urllib3
import yaml
from kubernetes import config
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject

from ...core.errors import InputError

CONNECTIONS = 8


@dataclass(frozen=True)
class Connection:
    server: str
    source: str
    """Where the credentials came from, in words."""
    pool: urllib3.PoolManager
    headers: dict[str, str] = field(repr=False)


def open_connection(kubeconfig: str, context: str) -> Connection:
    files = _files(kubeconfig)
    source = f"the kubeconfig {files}" if files else "the pod's service account"
    settings = Configuration()
    settings.host = ""
    settings.connection_pool_maxsize = CONNECTIONS
    # The client writes embedded keys to files that it removes at exit, and Ansible's workers skip that.
    with tempfile.TemporaryDirectory() as keys:
        try:
            if files:
                config.load_kube_config(files, context or None, settings, temp_file_path=keys)
            else:
                config.load_incluster_config(settings)
            tls = _tls(settings)
            headers = {auth["key"]: auth["value"].strip() for auth in settings.auth_settings().values()}
        except Exception as error:  # On a file of the wrong shape, the client raises whatever it trips over.
            raise InputError(f"Cannot use {source}: {_cause(error)}") from None
    if not settings.host.startswith(("https://", "http://")):
        raise InputError(f"Cannot use {source}: its cluster has no https:// server.")
    if settings.host.startswith("https") and not (headers or settings.cert_file):
        raise InputError(f"Cannot use {source}: its user has no credentials, or its credential plugin failed.")
    if not all(value.isascii() and value.isprintable() for value in headers.values()):
        raise InputError(f"Cannot use {source}: its token is not one line of plain text.")
    pool = RESTClientObject(settings).pool_manager
    pool.connection_pool_kw.update(ssl_context=tls, ca_certs=None, cert_file=None, key_file=None)
    return Connection(settings.host, source, pool, headers)


def _files(kubeconfig: str) -> str:
    """The kubeconfig files to merge, or nothing for the pod's service account."""
    named = kubeconfig or os.environ.get("KUBECONFIG")
    files = named or "~/.kube/config"
    # Unlike Path's methods, these do not raise on a folder that cannot be read or a user that does not exist.
    if any(map(os.path.exists, map(os.path.expanduser, files.split(os.pathsep)))):
        return files
    # A named file that is missing must not fall back to another cluster.
    if not named and os.environ.get("KUBERNETES_SERVICE_HOST"):
        return ""
    raise InputError(f"There is no kubeconfig at {files} on the controller. Set gpufleet_kubeconfig to its path.")


def _tls(settings: Any) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not settings.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif settings.ssl_ca_cert:
        tls.load_verify_locations(settings.ssl_ca_cert)
    else:
        tls.load_default_certs()
    if settings.cert_file:
        tls.load_cert_chain(settings.cert_file, settings.key_file)
    return tls


def _cause(error: Exception) -> str:
    """Why loading failed, without quoting the file: it holds secrets."""
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"it is not valid YAML at line {error.problem_mark.line + 1}."
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8 text."
    if isinstance(error, ssl.SSLError):
        return "a certificate or key in it is not valid."
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, config.ConfigException) and "{" not in str(error):
        return str(error)
    return "it is not laid out as a kubeconfig."
