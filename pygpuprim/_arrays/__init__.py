"""Device arrays, and how other data becomes an operand."""
