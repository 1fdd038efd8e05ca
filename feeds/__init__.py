"""`livesysid feed`: readings from MQTT and OPC UA, on their way to sessions. See docs/feeds.md."""
