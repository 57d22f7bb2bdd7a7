"""Merging a pull request that a maintainer has asked for, by the merge rules, and through the queue if there is one.

`asking` records the request. `advancing` runs after every event, takes each request as far as it can go, and ends.
"""
