"""The dataset card of an OPV-Bench release."""
