"""Expressions and predicates, which run inside kernels."""
