"""Solvers: each proposes the next config from the trials so far."""
