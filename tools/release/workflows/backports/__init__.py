"""Backports that are asked for on GitHub: `opening` makes the pull request, and `tracker` lists it for the release."""
