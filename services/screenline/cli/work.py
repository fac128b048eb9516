"""`screenline rescore` and `screenline batches`."""

from typing import Annotated

import typer

from screenline.cli._context import moment, open_context, print_table

app = typer.Typer()
group = typer.Typer(help="See and retry the work that was set aside.", no_args_is_help=True)
app.add_typer(group, name="batches")


@app.command()
def rescore(
    study: str,
    everything: Annotated[
        bool, typer.Option("--all", help="Also what the serving versions have scored.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the report, and store nothing.")] = False,
) -> None:
    """Rescore the stored records that the serving model or rules have not scored, and report what changed."""
    from rich.console import Console

    from screenline.workers.rescore import rehearse, run

    context = open_context()
    with Console(stderr=True).status("Rescoring") as status:
        for report in (rehearse if dry_run else run)(context, study, everything):
            status.update(f"Rescoring: {report['rescored']:,} records")
    for name, count in report.items():
        typer.echo(f"{name.replace('_', ' ')}: {count:,}")
    if dry_run:
        typer.echo("This was a dry run: nothing was stored.", err=True)
    if report.get("failed_batches"):
        raise typer.Exit(1)


@group.command()
def failed() -> None:
    """List the failed batches and the messages that could not be read, with their causes."""
    from screenline.store import batches

    with open_context().db.read() as connection:
        rows, letters = batches.failed(connection), batches.dead_letters(connection)
    if rows:
        print_table(("batch", "study", "district", "upload", "rescoring", "cause"), rows)
    if letters:
        described = (
            (letter.topic, letter.partition, letter.offset, moment(letter.at), letter.cause)
            for letter in letters
        )
        print_table(("topic", "partition", "offset", "set aside", "cause"), described)
    if not rows and not letters:
        typer.echo("Nothing has failed.")


@group.command()
def retry(
    ids: Annotated[list[int] | None, typer.Argument(help="Without any, all failed batches.")] = None,
) -> None:
    """Put failed batches back in the queue."""
    from screenline.store import batches

    typer.echo(f"Batches to be tried again: {batches.retry(open_context().db, ids or ())}")
