"""The API. A route takes what was parsed, calls one thing and returns a schema."""
