"""Errors, dtypes, shapes and text: what needs neither a device nor the core."""
