"""The laws that move a network's parameters: `gradient`, `stable` and `kalman`."""
