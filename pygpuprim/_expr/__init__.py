"""Conditions on items, which run inside kernels."""
