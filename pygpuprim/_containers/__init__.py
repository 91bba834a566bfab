"""Host data as users hold it, as values, nulls and chunks."""
