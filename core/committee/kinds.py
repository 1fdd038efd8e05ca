"""The kinds of member. To add one, name its class here."""

from livesysid.core.member import Members
from livesysid.core.networks.members import Networks
from livesysid.core.process.members import Process

KINDS: list[type[Members]] = [Networks, Process]
