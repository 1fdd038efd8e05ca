"""From the process model to a working loop: tests to run, PID settings, checks and exports."""
