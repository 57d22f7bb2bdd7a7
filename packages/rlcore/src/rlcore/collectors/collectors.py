"""The collectors, under the module name that TorchRL also gives them."""

from ._base import BaseCollector
from ._multi import MultiAsyncCollector, MultiSyncCollector
from ._single import Collector

__all__ = ["BaseCollector", "Collector", "MultiAsyncCollector", "MultiSyncCollector"]
