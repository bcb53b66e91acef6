"""A synthetic task and a tiny verifier, for the demo, tests and experiments."""
