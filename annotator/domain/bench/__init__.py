"""What leaves a project: labels, training sets and OPV-Bench releases."""
