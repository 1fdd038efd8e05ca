"""A whole model, and the ways of running samples through it: the loop, relearning, late values and forecasts."""
