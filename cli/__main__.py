"""Lets `python -m livesysid.cli` stand in for the command."""

from livesysid.cli.main import main

main(prog_name="livesysid")
