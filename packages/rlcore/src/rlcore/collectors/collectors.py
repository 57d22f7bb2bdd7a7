"""The collectors, under the module name that TorchRL also gives them."""

from ._base import BaseCollector
from ._multi import AsyncCollector, MultiAsyncCollector, MultiSyncCollector
from ._single import Collector

__all__ = ["AsyncCollector", "BaseCollector", "Collector", "MultiAsyncCollector", "MultiSyncCollector"]
