"""A clerk's choices about a file's columns. They say how it is read, and never whose records it holds.

A mapping's name is its records' source. So choices are kept as an unsaved version of the mapping that the file
would have had without them, and where it would have had none, under the empty name.
"""

from typing import NamedTuple

from screenline.care.access import Caller
from screenline.errors import Refused
from screenline.formats.columns.choices import Choices, with_choices
from screenline.formats.columns.drafting import Draft
from screenline.formats.mapping import NO_MAPPING, mapping_text
from screenline.store.records import sources
from screenline.usecases.admin.sources import join_sources, list_sources
from screenline.usecases.context import Context
from screenline.usecases.intake.files import MappingFile
from screenline.usecases.intake.mappings import find_mapping, list_mappings, save_mapping
from screenline.usecases.intake.progress import read_state
from screenline.usecases.intake.reading import UploadRequest


class Instructions(NamedTuple):
    """What the sender has said about a file."""

    mapping: str
    """The name of the saved mapping that she chose, or empty."""
    source: str | None
    """Otherwise, which clinic or register it is from. None until she has said."""
    choices: Choices


def follow(context: Context, request: UploadRequest, said: Instructions) -> None:
    """Give the request's files the mapping that the instructions amount to."""
    caller, study, sent = request
    sent.mapping = _starting_mapping(context, caller, study, said)
    sent.source_is_sure = said.source is not None
    if said.choices:
        start = sent.mapping.parsed if sent.mapping else NO_MAPPING
        chosen = with_choices(Draft(context.catalog.serving(study).study, sent.files, start), said.choices)
        if chosen != start:
            sent.mapping = MappingFile(start.name, mapping_text(chosen))


def is_unsaved(context: Context, caller: Caller, study: str, file: MappingFile) -> bool:
    """Whether it says anything that was never saved under its name, or under one that is joined to it."""
    joined = [one.joined_with for one in list_sources(context, caller) if one.name == file.name]
    names = {file.name}.union(*joined)
    saved = (one for one in list_mappings(context, caller) if one.study == study and one.name in names)
    texts = {find_mapping(context, caller, study, one.name, one.version).text for one in saved}
    return file.text not in {mapping_text(NO_MAPPING), *texts}


def unsaved_choices(context: Context, caller: Caller, upload: str) -> MappingFile | None:
    """What an upload was read with, if an admin could still save that."""
    listed = read_state(context, caller, upload)[0]
    if listed.mapping is None:
        return None
    file = find_mapping(context, caller, listed.study, listed.mapping.name, listed.mapping.version)
    return file if is_unsaved(context, caller, listed.study, file) else None


def save_choices(context: Context, caller: Caller, study: str, file: MappingFile | None, name: str) -> str:
    """Save them as a mapping, and return its name: their source's, or `name` if that is empty.

    A new name is joined to the empty one, so that the register's next file finds what its earlier ones stored.
    """
    if file is None:
        raise Refused("no column was matched by hand, so there is nothing to save")
    if file.name:
        save_mapping(context, caller, study, file)
        return file.name
    for known in list_sources(context, caller):
        if name and _same_name(known.name, name) and not (known.name == name and "" in known.joined_with):
            raise Refused(f'"{known.name}" is the name of another register: choose a new name')
    save_mapping(context, caller, study, MappingFile(name, file.text))
    with context.db.read() as connection:
        has_earlier_files = "" in sources.of_district(connection, caller.district)
    if has_earlier_files:
        join_sources(context, caller, ["", name])
    return name


def save_choices_of(context: Context, caller: Caller, upload: str, name: str) -> None:
    """Those that an upload was read with. Doing it twice changes nothing."""
    if file := unsaved_choices(context, caller, upload):
        save_choices(context, caller, read_state(context, caller, upload)[0].study, file, name)


def _starting_mapping(context: Context, caller: Caller, study: str, said: Instructions) -> MappingFile | None:
    if said.mapping:
        return find_mapping(context, caller, study, said.mapping)
    if not said.source:
        return None
    if any((one.study, one.name) == (study, said.source) for one in list_mappings(context, caller)):
        return find_mapping(context, caller, study, said.source)
    known = [one.name for one in list_sources(context, caller)]
    if said.source not in known and (alike := [name for name in known if _same_name(name, said.source)]):
        raise Refused(f'there is already a register called "{alike[0]}": choose that one, or another name')
    return MappingFile(said.source, mapping_text(NO_MAPPING))


def _same_name(one: str, other: str) -> bool:
    return one.casefold().split() == other.casefold().split()
