"""Making one answer of the members' answers: blends, trials, free runs and bands."""
