"""Campaigns that measure the benchmark gate."""
