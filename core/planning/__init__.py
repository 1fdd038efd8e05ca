"""From a spec to the networks' tables."""
