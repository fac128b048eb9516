"""The audit trail. The database refuses to change or remove an entry."""

import time

import sqlalchemy as sa

from screenline.store.tables import audit

OPERATOR = "operator"
"""The actor of whatever is done with the command, on the server itself."""

_ADD = audit.insert()


def record(connection: sa.Connection, district: str | None, actor: str, event: str, target: str) -> None:
    """`district` is None for what concerns all of them, such as a change of model."""
    entry = {"at": time.time(), "district": district, "actor": actor, "event": event, "target": target}
    connection.execute(_ADD, entry)
