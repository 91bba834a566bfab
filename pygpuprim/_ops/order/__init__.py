"""Sorts, selections and gathers."""
