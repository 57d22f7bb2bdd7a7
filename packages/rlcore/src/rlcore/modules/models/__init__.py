"""Plain torch networks."""

from ... import _scope
from .models import MLP, ConvNet

__all__ = ["MLP", "ConvNet"]

_scope.explain_missing_names(__name__)
