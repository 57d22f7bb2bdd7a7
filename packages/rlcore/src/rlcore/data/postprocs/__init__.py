"""What a collector's `postproc` can do to a batch."""

from .postprocs import MultiStep

__all__ = ["MultiStep"]
