"""What a model can tell of itself: diagnostics, rules and its linearisation."""
