"""Estimators of returns and advantages."""

from ... import _scope
from ._base import ValueEstimatorBase
from .advantages import GAE, TD0Estimator, TD1Estimator, TDLambdaEstimator

TD0Estimate = TD0Estimator
TD1Estimate = TD1Estimator
TDLambdaEstimate = TDLambdaEstimator

__all__ = [
    "GAE",
    "TD0Estimate",
    "TD0Estimator",
    "TD1Estimate",
    "TD1Estimator",
    "TDLambdaEstimate",
    "TDLambdaEstimator",
    "ValueEstimatorBase",
]

_scope.explain_missing_names(__name__)
