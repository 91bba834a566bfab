"""A seeded sweep of awkward cases over every primitive, which prints the slowest first."""
