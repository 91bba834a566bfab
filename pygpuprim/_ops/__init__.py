"""The primitives, a module each."""
