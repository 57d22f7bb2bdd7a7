"""Tests that are known to fail: the reviewed file that lists them, and their issues on GitHub."""
