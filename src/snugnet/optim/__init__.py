"""Search: spaces, limits, solvers, the trial loop and the run folder. No pictures, no torch."""
