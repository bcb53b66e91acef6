"""What can be done. Pages, REST routes and commands all call these functions."""
