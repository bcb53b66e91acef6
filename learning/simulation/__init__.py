"""Whole rounds with simulated experts and no database, to compare strategies before anyone labels."""
