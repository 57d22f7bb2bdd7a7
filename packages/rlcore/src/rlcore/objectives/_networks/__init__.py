"""Calling a loss's networks: as they are in `network`, which defines every result, or from a plan in `planned`."""
