"""A traced worker puts this folder on PYTHONPATH, so that each Python that it starts is traced too."""

import importlib
import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

importlib.import_module("_rlbench_worker.tracing").trace_child()

# Run the one that this hides.
_elsewhere = [entry for entry in sys.path if entry != os.path.dirname(__file__)]  # noqa: PTH120
if (_spec := PathFinder.find_spec(__name__, _elsewhere)) and _spec.loader:
    _spec.loader.exec_module(module_from_spec(_spec))
