"""Searching and training demosaicing networks."""
