import py_compile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from gpufleet.standin.host import StandinHost

pytest_plugins = ["tests.lab.plugin"]

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def compile_once(tmp_path_factory):
    folder, install = tmp_path_factory.mktemp("code"), StandinHost._install
    hook = f"\n{Path(__file__).with_name('code_cache.py').read_text()}\ncache_code({str(folder)!r})\n"
    (folder / "sitecustomize.py").write_text(hook)

    def install_with_hook(host, python):
        install(host, python)
        customize = host.folder / "site/sitecustomize.py"
        customize.write_text(customize.read_text() + hook)
        py_compile.compile(str(customize))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(StandinHost, "_install", install_with_hook)
        patch.setenv("PYTHONPATH", str(folder), prepend=":")
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield
