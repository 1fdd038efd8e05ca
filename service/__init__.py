"""The REST service: routes, live sessions and the store."""
