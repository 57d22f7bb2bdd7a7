"""Holds nothing but `sitecustomize`."""
