"""`screenline upload`."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from screenline.cli._context import DEFAULT_URL, Token, Url, connect
from screenline.cli._outputs import refuse_overwriting

if TYPE_CHECKING:
    from screenline.cli._client import Client

app = typer.Typer()


@app.command()
def upload(
    study: str,
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Several only for a FHIR bulk export.")],
    mapping: Annotated[
        str | None, typer.Option(help="A mapping file, or the name of one on the server.")
    ] = None,
    facility: Annotated[str | None, typer.Option(help="The one that the whole file is from.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how it would be read; store nothing.")
    ] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Wait until every record has its result.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Wait, and save the results here.")
    ] = None,
    problems: Annotated[Path | None, typer.Option(help="Wait, and save the rows with problems here.")] = None,
    url: Url = DEFAULT_URL,
    token: Token = "",
) -> None:
    """Send a file to a server. It prints the server's answer as JSON, and a summary on stderr."""
    import json

    client = connect(url, token)
    refuse_overwriting(files, [path for path in (output, problems) if path])
    if study.endswith(".toml"):
        from screenline.studies.loading import load_study

        study = load_study(study).name
    format = None
    if output:
        from screenline.formats.writers.results import format_of

        format = format_of(output)
    answer = _send(
        client, study, files, mapping, {"dry_run": dry_run} | ({"facility": facility} if facility else {})
    )
    if not dry_run and (wait or output or problems):
        answer = client.wait_for(answer)
    if not dry_run and "waiting" not in answer["counts"]:
        if output:
            client.download(f"/v1/uploads/{answer['id']}/results?format={format}&spreadsheet=true", output)
        if problems:
            client.download(f"/v1/uploads/{answer['id']}/problems", problems)
    typer.echo(json.dumps(answer, indent=2, ensure_ascii=False))
    print(*_summary(answer), sep="\n", file=sys.stderr)
    if answer.get("state") == "failed":
        typer.echo(f"error: the upload failed: {answer['cause']}", err=True)
        raise typer.Exit(1)


def _summary(answer: dict[str, Any]) -> Iterator[str]:
    yield from answer["summary"].get("warnings", ())
    yield from answer["summary"]["notes"]
    for key, heading in (("counts", "Records"), ("flags", "Flags")):
        counts = [f"{count:,} {name.replace('_', ' ')}" for name, count in answer[key].items() if count]
        if counts:
            yield f"{heading}: {', '.join(counts)}."
    fates = [
        f"{answer[name]:,} {name}" for name in ("new", "corrected", "unchanged", "outdated") if answer[name]
    ]
    if answer.get("sent_again"):
        yield "This same file has been sent more than once. Nothing was stored twice."
    elif fates:
        yield f"Against what is stored: {', '.join(fates)}."
    if replaced := answer.get("another_person"):
        yield f"Would be replaced by someone with another id, or of another age: {replaced:,}."
    if answer.get("another_clinic"):
        yield "Its ids are those of other women. If it is another clinic's, give its --facility or its own --mapping."
    for source, count in answer.get("look_alike", {}).items():
        yield f'New here, but with the id and date of a record that "{source or "no mapping"}" holds: {count:,}.'
    if new := answer.get("new_facilities"):
        yield f"Facilities that the district does not have yet: {', '.join(new[:20])}."
    if too_old := answer.get("too_old_for_worklist"):
        yield f"Flagged, but too old to open anything on the worklist: {too_old:,}."


def _send(
    client: "Client", study: str, files: list[Path], mapping: str | None, query: dict[str, object]
) -> dict[str, Any]:
    parts = [("file", path) for path in files]
    if mapping and (mapping.endswith(".toml") or Path(mapping).is_file()):
        parts.append(("mapping", Path(mapping)))
    elif mapping:
        query["mapping"] = mapping
    with ExitStack() as stack:
        # A pipe has no length, and could not be read again for a second try.
        opened = [
            (name, (path.name, stack.enter_context(path.open("rb")) if path.is_file() else path.read_bytes()))
            for name, path in parts
        ]
        with client.console.status("Sending"):
            return client.ask("POST", f"/v1/studies/{study}/uploads", params=query, files=opened)
