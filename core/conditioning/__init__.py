"""What to make of each value before a member sees it: scale, spikes, stuck sensors, rest and feedback."""
