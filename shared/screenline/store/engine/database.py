"""Connections and transactions, on SQLite or PostgreSQL. Driver errors stop here."""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
import sqlalchemy as sa

from screenline.errors import Refused, Unavailable
from screenline.outages import DiskFull, check_room
from screenline.store import tables
from screenline.store.engine.locks import taking
from screenline.store.engine.turns import Turns

MIGRATIONS = Path(__file__).parents[1] / "migrations"
SETUP = {
    "sqlite": (
        "PRAGMA page_size = 16384",
        "PRAGMA journal_mode = WAL",
        "PRAGMA temp_store = MEMORY",
        "PRAGMA secure_delete = ON",
        "PRAGMA cache_size = -65536",
        "PRAGMA wal_autocheckpoint = 4096",
        "PRAGMA journal_size_limit = 134217728",  # A migration's log is as large as the database.
    ),
    # A large upload outgrows the planner's statistics in seconds, and every frequent query has an index.
    "postgresql": (
        "SET enable_seqscan = off",
        "SET jit = off",
        "SET timezone = 'UTC'",
        "SET max_parallel_workers_per_gather = 0",
        "SET idle_in_transaction_session_timeout = '5min'",
    ),
}
CONNECT = {
    "sqlite": {"timeout": 60, "check_same_thread": False, "isolation_level": None},
    "postgresql": {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 10},
}
PAST_A_LIMIT = "54"
"""The class of PostgreSQL's errors for a value that is too large. psycopg calls them outages, which they are not."""
PASSING = {"25006", "25P03"}
"""Outages that psycopg calls internal: the server is read-only, as in a failover, or it ended an idle transaction."""
DAMAGED = {"SQLITE_NOTADB", "SQLITE_CORRUPT"}
FULL = {"53100", "SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"}
BULK_ROWS = 2_000
FULL_SECONDS = 10
"""How long after a write found no room the disk is taken to be full."""


class Database:
    """Creating one opens no connection."""

    def __init__(self, address: str) -> None:
        url = _parse(address)
        backend = url.get_backend_name()
        self.sqlite = backend == "sqlite"
        self._reader = _engine(url, isolation_level="AUTOCOMMIT", pool_reset_on_return=None)
        self._writer = _engine(url)
        self._full_until = 0.0
        self.turns = Turns()
        """Only SQLite's writers take them."""
        self._scrub_due = self.sqlite  # The last process may have ended with one due.

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Each statement sees what is committed when it starts."""
        with self._translating(), self._reader.connect() as connection:
            yield connection

    @contextmanager
    def write(self, *locks: str, durable: bool = True, rows: int = 0) -> Iterator[sa.Connection]:
        """A transaction that waits for any other with one of the same locks.

        It is on disk once it ends, unless it is not `durable`: then a power cut may undo it, whole.
        One that writes many `rows` lets smaller ones go first.
        """
        turn = self.turns.take(bulk=rows >= BULK_ROWS) if self.sqlite else nullcontext()
        with turn, self._translating(), self._writer.connect() as connection, connection.begin():
            if self.sqlite:
                _begin_sqlite(connection, durable)
            else:
                _prepare_postgresql(connection, locks, durable)
            yield connection

    def check(self) -> None:
        """Raises `Unavailable` unless it answers, and has room as far as can be told."""
        if self.sqlite:
            check_room(Path(self._writer.url.database or "").parent)
        if time.monotonic() < self._full_until:
            raise DiskFull("the database's disk was full a moment ago")
        with self.read() as connection:
            connection.execute(sa.select(tables.secrets.c.name).limit(1)).all()

    def close(self) -> None:
        self._reader.dispose()
        self._writer.dispose()

    def migrate(self, zone: ZoneInfo, progress: Callable[[str], object]) -> None:
        """Create the tables, or bring them up to date, in one transaction. Safe while other copies do the same."""
        from alembic import command, config, util

        if self.sqlite:
            path = Path(self._writer.url.database or "")
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
        with self.write("schema") as connection:
            setup = config.Config(attributes={"connection": connection, "zone": zone, "progress": progress})
            setup.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            try:
                command.upgrade(setup, "head")
            except util.CommandError as error:
                raise Refused(f"the database was written by a newer release of screenline: {error}") from None

    def scrub(self) -> None:
        """Leave no deleted value in SQLite's files. PostgreSQL's own vacuum does the like.

        A long read, such as a backup, still needs the old pages. `finish_scrub` then does it later.
        """
        with self.turns.take():
            self._scrub_due = self.sqlite
        self.finish_scrub()

    def finish_scrub(self) -> None:
        """Try a scrub that is due. Writers wait meanwhile, so it gives readers only a moment to end."""
        if not self._scrub_due:
            return
        with self.turns.take(), self.read() as connection:
            usual = connection.exec_driver_sql("PRAGMA busy_timeout").scalar_one()
            connection.exec_driver_sql("PRAGMA busy_timeout = 100").close()
            try:
                blocked, *_ = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {usual}").close()
            self._scrub_due = bool(blocked)

    @cached_property
    def secret(self) -> bytes:
        with self.read() as connection:
            return connection.execute(sa.select(tables.secrets.c.value).filter_by(name="digest")).scalar_one()

    def digest(self, *parts: str) -> bytes:
        """A hash that only this installation can compute, so that its parts cannot be found by trying them."""
        return hashlib.blake2b("\0".join(parts).encode(), key=self.secret, digest_size=16).digest()

    @contextmanager
    def _translating(self) -> Iterator[None]:
        """Turns an outage into `Unavailable`."""
        try:
            yield
        except Exception as error:
            original = getattr(error, "orig", error)
            outages = (self._reader.dialect.loaded_dbapi.OperationalError, sa.exc.TimeoutError)
            state = getattr(original, "sqlstate", None) or ""
            name = getattr(original, "sqlite_errorname", None)
            if state in FULL or name in FULL:
                self._full_until = time.monotonic() + FULL_SECONDS
                raise DiskFull("the database's disk is full, or cannot be written to") from error
            if name in DAMAGED:
                raise Unavailable(f"{self._reader.url.database} is damaged: restore a backup") from error
            if state.startswith(PAST_A_LIMIT) or not (state in PASSING or isinstance(original, outages)):
                raise
            raise Unavailable(f"the database is not available: {str(original).splitlines()[0]}") from error


def _engine(url: sa.URL, **options: Any) -> sa.Engine:
    backend = url.get_backend_name()
    engine = sa.create_engine(
        url,
        connect_args=CONNECT[backend],
        hide_parameters=True,
        json_serializer=lambda value: msgspec.json.encode(value).decode(),
        json_deserializer=msgspec.json.decode,
        pool_pre_ping=backend != "sqlite",
        pool_use_lifo=True,
        pool_size=4,
        max_overflow=20,
        **options,
    )

    @sa.event.listens_for(engine, "connect")
    def set_up(connection: Any, _: Any) -> None:
        for statement in SETUP[backend]:
            connection.execute(statement)
        connection.commit()

    return engine


def _begin_sqlite(connection: sa.Connection, durable: bool) -> None:
    """The driver would begin only at the first change, which leaves earlier reads and DDL outside."""
    driver: Any = connection.connection.driver_connection
    driver.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
    driver.execute("BEGIN IMMEDIATE")


def _prepare_postgresql(connection: sa.Connection, locks: Iterable[str], durable: bool) -> None:
    steps = list(map(taking, sorted(locks)))
    if not durable:
        steps.append("SET LOCAL synchronous_commit = off")
    if steps:
        connection.exec_driver_sql("; ".join(steps))


def _parse(address: str) -> sa.URL:
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url and url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url and url.get_backend_name() == "sqlite":
        return url
    raise Refused("SCREENLINE_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE")
