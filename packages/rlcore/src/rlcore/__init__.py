"""TorchRL's core, with the same names, several times faster."""

from . import _moved, _scope

__version__ = "0.6.0"

_moved.register_old_modules()
_scope.explain_missing_modules()
