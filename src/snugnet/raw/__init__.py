"""Camera files in, developed pictures out. No torch."""
