"""Run a Python program, with gensim's Word2Vec and FastText trained on fastvec's kernels."""

import runpy
import sys
from pathlib import Path

from . import install

USAGE = """usage: python -m fastvec.gensim script.py [ARGS]
       python -m fastvec.gensim -m module [ARGS]"""


def main() -> None:
    """The program sees the `sys.argv` and `sys.path` that Python itself would give it."""
    match sys.argv[1:]:
        case ["-h" | "--help", *_]:
            print(USAGE, __doc__, sep="\n\n")
        case ["-m", module, *_]:
            del sys.argv[:2]
            install()
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *_] if not script.startswith("-"):
            if not Path(script).exists():
                sys.exit(f"fastvec.gensim: there is no file {script!r}")
            del sys.argv[0]
            if not sys.flags.safe_path:
                sys.path[0] = str(Path(script).resolve().parent)
            install()
            runpy.run_path(script, run_name="__main__")
        case _:
            sys.exit(USAGE)


if __name__ == "__main__":
    main()
