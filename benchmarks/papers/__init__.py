"""The experiments of the two papers, run through the HTTP API. See docs/models.md."""
