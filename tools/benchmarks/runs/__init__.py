"""Whole training runs, on rlcore and on its peers."""
