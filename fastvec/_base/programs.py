"""Running a user's program with one of our stand-ins installed."""

import pkgutil
import runpy
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType


def add_stand_ins(folder: str) -> None:
    """Worker processes inherit `sys.path`, however they start. So there a module in this folder answers the import."""
    if folder not in sys.path:
        sys.path.insert(1, folder)  # Programs take the first for their own folder.


def remove_stand_ins(folder: str) -> None:
    sys.path[:] = [other for other in sys.path if other != folder]


def _run_script(script: str) -> None:
    """Python leaves `sys.argv[0]` as typed and makes `__file__` absolute, where `runpy` makes them the same."""
    if pkgutil.get_importer(script) or script.endswith(".pyc"):  # A folder or an archive, or compiled code.
        runpy.run_path(script, run_name="__main__")
        return
    path = Path(script).absolute()
    module = ModuleType("__main__")
    vars(module).update(__file__=str(path), __cached__=None, __loader__=SourceFileLoader("__main__", str(path)))
    sys.modules["__main__"] = module
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))


def run(name: str, purpose: str | None, install: Callable[[], None]) -> None:
    """What `python -m name` does. The program sees the `sys.argv` and `sys.path` that Python itself would give it."""
    usage = f"usage: python -m {name} script.py [ARGS]\n       python -m {name} -m module [ARGS]"
    match sys.argv[1:]:
        case ["-h" | "--help", *_]:
            print(usage, purpose, sep="\n\n")
        case ["-m", module, *_]:
            del sys.argv[:2]
            install()
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *_] if not script.startswith("-"):
            if not Path(script).exists():
                sys.exit(f"{name}: there is no file {script!r}")
            del sys.argv[0]
            if not sys.flags.safe_path:
                sys.path[0] = str(Path(script).resolve().parent)
            install()
            _run_script(script)
        case _:
            sys.exit(usage)
