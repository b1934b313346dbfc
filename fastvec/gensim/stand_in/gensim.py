"""Imported as `gensim` in a worker process, it puts the real package in its own place, with our classes installed."""

import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

others = [folder for folder in sys.path if Path(folder).parts[-2:] != ("gensim", "stand_in")]
spec: Any = PathFinder.find_spec("gensim", others)
sys.modules["gensim"] = module_from_spec(spec)
spec.loader.exec_module(sys.modules["gensim"])

# If it was fastvec.gensim that asked for gensim, that is not whole yet, and installs our classes itself.
if "fastvec.gensim" not in sys.modules:
    import fastvec.gensim  # noqa: F401
