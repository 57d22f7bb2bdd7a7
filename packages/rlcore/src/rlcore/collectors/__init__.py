"""Iterators that run a policy in environments and yield batches of steps."""

from .._exploration import RandomPolicy
from ._base import BaseCollector
from ._multi import AsyncCollector, MultiAsyncCollector, MultiSyncCollector
from ._single import Collector

SyncDataCollector = Collector
MultiSyncDataCollector = MultiSyncCollector
MultiaSyncDataCollector = MultiAsyncCollector

__all__ = [
    "AsyncCollector",
    "BaseCollector",
    "Collector",
    "MultiAsyncCollector",
    "MultiSyncCollector",
    "MultiSyncDataCollector",
    "MultiaSyncDataCollector",
    "RandomPolicy",
    "SyncDataCollector",
]
