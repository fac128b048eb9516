"""What every source's file says, and what each kind of source must be able to do."""

import base64
import ipaddress
import os
import re
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any, ClassVar, NamedTuple, Self
from urllib.parse import urlsplit

import msgspec

from screenline.clock import Clock
from screenline.errors import Refused
from screenline.formats.mapping import NO_MAPPING, Mapping
from screenline.sources.client import Client, RegistryError
from screenline.studies.definition import Section
from screenline.usecases.pulls.sending import Record

Duration = str | float
UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
Row = dict[str, Any]


class Page(NamedTuple):
    records: list[Record]
    resume: str | None = None
    """Where a full pass can go on after it."""


class Source(Section, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind"):
    name: str
    study: str
    url: str
    secret_env: str
    user: str = ""
    mapping: str = ""
    link: str = ""
    facility: str = ""
    every: Duration = "5m"
    full_every: Duration = "1d"
    silent_after: Duration = "4d"
    timeout: Duration = "60s"
    people: bool = True
    """False if its registry hid them when it was added, so that it goes without."""

    SCHEME: ClassVar[str] = "Bearer"
    """What stands before a token in the `Authorization` header."""
    OVERLAP: ClassVar[timedelta] = timedelta(minutes=10)
    """A change may show only some time after the time that it bears."""
    TELLS_DELETIONS: ClassVar[bool] = False
    """If so, a record that is merely missing is not taken for deleted."""

    def __post_init__(self) -> None:
        _check_address(self.url)
        if not re.fullmatch(r"\w[\w.-]{0,59}", self.name):
            raise ValueError("`name` has up to 60 letters, digits, dots and hyphens")
        # A token of hex digits alone would pass for a name.
        if not re.fullmatch(r"(?![0-9A-F]{16,}$)([A-Z_][A-Z0-9_]*)?", self.secret_env):
            raise ValueError(
                "`secret_env` is the name of a variable, such as ANC_TOKEN, and never the secret"
            )
        for key in ("every", "full_every", "silent_after", "timeout"):
            if not 0 < seconds(getattr(self, key)) <= 3650 * UNITS["d"]:
                raise ValueError(f'`{key}` is a time such as "30s", "5m", "2h" or "1d"')

    def pages(
        self, client: Client, mapping: Mapping, since: datetime | None, resume: str | None
    ) -> Iterator[Page]:
        """The records that changed after `since`. Without it, all of them, or those after a page's `resume`."""
        raise NotImplementedError

    def look_up(self, client: Client, ids: Collection[str]) -> Iterator[Page]:
        """Those of these records that exist. Only a kind whose full pass can skip a record needs it."""
        return iter(())

    def settled(self, client: Client) -> Self:
        """With the keys filled in that depend on what its registry offers. This is how it is stored."""
        return self

    def with_all_offered(self, client: Client) -> Self:
        """With what its registry has come to offer since. Each pull asks."""
        return self

    @property
    def caveat(self) -> str:
        """What it goes without, for the operator who adds it."""
        return "" if self.people else "The account is not shown the people, so their ages are not read."

    def asked_for_people(self, client: Client) -> Self:
        next(self.pages(client, NO_MAPPING, None, None), None)
        return msgspec.structs.replace(self, people=self.people and not client.hides_people)

    @property
    def id_headers(self) -> tuple[str, ...]:
        """Of the column that holds a record's own id, in its feed and its exports."""
        return ()

    def adapt(self, mapping: Mapping) -> Mapping:
        """A mapping of its exports may name the id's column, which is found without that."""
        named = {header for column in mapping.columns_of("record_id") for header in column.headers}
        if not named.issubset(self.id_headers):
            raise Refused("a pulled record keeps its registry's own id: take `record_id` out of the mapping")
        columns = {target: one for target, one in mapping.columns.items() if target != "record_id"}
        return msgspec.structs.replace(mapping, columns=columns)

    def sign_in(self, client: Client) -> None:
        if self.user:
            client.authorize("Basic", base64.b64encode(f"{self.user}:{client.secret}".encode()).decode())
        elif client.secret:
            client.authorize(self.SCHEME, client.secret)

    @contextmanager
    def connected(self, now: Clock, stopping: threading.Event) -> Iterator[Client]:
        secret = os.environ.get(self.secret_env, "").strip()
        if self.secret_env and not secret:
            raise RegistryError(f"the variable {self.secret_env}, which holds the secret, is not set")
        with Client(self.url, secret, seconds(self.timeout), now, stopping) as client:
            self.sign_in(client)
            yield client


def seconds(duration: Duration) -> float:
    """A bare number is seconds. 0 for what is no duration."""
    if not isinstance(duration, str):
        return duration
    found = re.fullmatch(
        r"(\d+(?:\.\d+)?) ?(s|m|h|d)(?:ec|econd|in|inute|our|ay)?s?", duration.strip().lower()
    )
    return float(found[1]) * UNITS[found[2]] if found and not found[0].endswith("ms") else 0


def as_lines(rows: Iterable[Row]) -> bytes:
    """The same rows give the same bytes."""
    return b"".join(msgspec.json.encode(row) + b"\n" for row in rows)


def in_groups(items: Iterable[str], size: int) -> Iterator[list[str]]:
    listed = list(items)
    return (listed[start : start + size] for start in range(0, len(listed), size))


def _check_address(url: str) -> None:
    parts = urlsplit(url)
    if (
        parts.scheme not in ("http", "https")
        or not parts.hostname
        or parts.port == 0
        or re.search(r"\s", url)
    ):
        raise ValueError("`url` must start with https:// and the registry's host")
    if "@" in parts.netloc or parts.query:
        raise ValueError("`url` is shown to admins, so it may hold no password and no query")
    if parts.scheme == "http" and not _is_loopback(parts.hostname):
        raise ValueError(
            "`url` must start with https://, or the secret and the records would travel in the open"
        )


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
