"""TorchRL's core, with the same names, several times faster."""

from . import _moved

__version__ = "0.6.0"

_moved.register_old_modules()
