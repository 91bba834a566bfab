"""The demos and the self-test behind the command line."""
