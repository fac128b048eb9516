"""`screenline tokens`."""

from typing import Annotated

import typer

from screenline.cli._context import open_context

app = typer.Typer()
group = typer.Typer(help="Give and take away access.", no_args_is_help=True)
app.add_typer(group, name="tokens")


@group.command()
def create(
    district: Annotated[str, typer.Option()],
    role: Annotated[str, typer.Option(help="uploader, clinician or admin.")],
    name: Annotated[str, typer.Option(help="Its holder, as the audit trail should name them.")] = "",
    days: Annotated[float, typer.Option(help="How long it lasts.")] = 365,
) -> None:
    """Print a new token. It is stored hashed, and cannot be shown again."""
    from screenline.store import tokens

    with open_context().db.write() as connection:
        token = tokens.create(connection, district, role, name, days)
    typer.echo(token)
