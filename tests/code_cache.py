"""Ansible compiles a collection at every run, and a module at every call, which is half of what a module costs.

conftest.py adds this to the `sitecustomize` of the Pythons that tests start, so that each source is compiled once.
"""

# ruff: noqa: PTH105, PTH123 (pathlib is slow to import)


def cache_code(folder):
    import builtins
    import marshal
    import os
    import sys
    from importlib.util import source_hash

    really_compile = builtins.compile

    def compile_once(source, filename, mode, flags=0, dont_inherit=False, *more, **options):
        if flags or more or options or not (dont_inherit and isinstance(source, bytes) and "ansible" in str(filename)):
            return really_compile(source, filename, mode, flags, dont_inherit, *more, **options)
        name = str(filename).rpartition(".zip")[2].encode()
        file = f"{folder}/{source_hash(name + source).hex()}.{sys.implementation.cache_tag}"
        if not os.access(file, os.R_OK):
            with open(draft := f"{file}.{os.urandom(6).hex()}", "wb") as stream:
                marshal.dump(really_compile(source, filename, mode, dont_inherit=True), stream)
            os.replace(draft, file)
        with open(file, "rb") as stream:
            return marshal.loads(stream.read())

    builtins.compile = compile_once
