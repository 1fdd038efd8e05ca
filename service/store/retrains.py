"""The results of retrains, by their `Idempotency-Key`."""

from sqlalchemy import Connection, delete, insert, select

from livesysid.schema import limits
from livesysid.schema.sessions import Retrained
from livesysid.service.store.heads import Head
from livesysid.service.store.tables import retrains


def find(connection: Connection, head: Head, key: str) -> Retrained | None:
    this = (retrains.c.session == head.session) & (retrains.c.idempotency_key == key)
    text = connection.scalar(select(retrains.c.result).where(this))
    return None if text is None else Retrained.model_validate_json(text)


def remember(connection: Connection, head: Head, key: str, result: Retrained) -> None:
    row = {"session": head.session, "idempotency_key": key, "revision": head.revision}
    connection.execute(insert(retrains), dict(row, result=result.model_dump_json()))
    own = retrains.c.session == head.session
    kept = select(retrains.c.revision).where(own).order_by(retrains.c.revision.desc()).limit(limits.IDEMPOTENCY_KEYS)
    connection.execute(delete(retrains).where(own, retrains.c.revision.not_in(kept.correlate(None))))
