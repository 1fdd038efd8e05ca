"""The `livesysid` command."""
