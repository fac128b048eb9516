"""Each time that a flag asked for attention, and what came of it, as its events tell."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

BY_A_PERSON = ("acknowledged", "closed", "overridden")
"""Closing a flag acknowledges it too."""


class Happening(NamedTuple):
    """A flag event. Its level and state are the flag's afterwards."""

    at: datetime
    event: str
    level: int
    state: str
    study: str
    facility: int | None


@dataclass(slots=True)
class Episode:
    began_at: datetime
    level: int
    acknowledged_at: datetime | None = None
    closed_at: datetime | None = None
    referred: bool = False
    ended: bool = False
    """It was closed, a missing value came, or the next episode began."""
    void: bool = False
    """It was taken back or erased, or raised before anyone saw it."""


def episodes(events: Iterable[Happening]) -> list[Episode]:
    """Of one flag, from its events in their order."""
    found: list[Episode] = []
    for event in events:
        current = found[-1] if found and not found[-1].ended else None
        if event.event == "erased":
            for episode in found:
                episode.ended = episode.void = True
        elif _begins_one(event, current):
            if current:
                current.ended, current.void = True, current.acknowledged_at is None
            found.append(Episode(event.at, event.level))
        elif current:
            _carry_on(current, event)
    return found


def _begins_one(event: Happening, current: Episode | None) -> bool:
    """A flag that gets worse within its level, and still waits to be seen, goes on waiting."""
    if event.event not in ("opened", "reopened", "raised"):
        return False
    return current is None or current.acknowledged_at is not None or current.level != event.level


def _carry_on(episode: Episode, event: Happening) -> None:
    if episode.acknowledged_at is None:
        episode.level = event.level  # A withdrawal may lower it.
    if event.event in BY_A_PERSON:
        episode.acknowledged_at = episode.acknowledged_at or event.at
        episode.closed_at = event.at if event.state == "closed" else None
    episode.referred |= event.event == "referred"
    episode.ended, episode.void = event.state == "closed", event.event == "taken back"
