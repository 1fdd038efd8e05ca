"""The hash of the API key that the service made for itself."""

from sqlalchemy import Connection, LargeBinary, bindparam, select, text

from livesysid.service.store.tables import api_keys

_OFFER = text("INSERT INTO api_keys (name, digest) VALUES ('generated', :digest) ON CONFLICT DO NOTHING")


def settle(connection: Connection, offered: bytes) -> bytes:
    """Stores the digest unless some replica already has, and returns the one that holds."""
    connection.execute(_OFFER.bindparams(bindparam("digest", offered, LargeBinary)))
    stored: bytes = connection.execute(select(api_keys.c.digest).where(api_keys.c.name == "generated")).scalar_one()
    return stored
