"""Launching rounds, moving them on, and telling an admin where they stand."""
