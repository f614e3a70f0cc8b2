"""The `railtwin` command. Nothing heavy is imported until a command needs it."""

import gc
import os
import sys
from typing import Annotated

import typer
from typer import Option

from ontology.errors import RailtwinError
from twin.cli import clouds, terminal, twins
from twin.runtime.memory import share_heaps

USER_MISTAKE = 2  # exit code
GC_THRESHOLD = 200_000  # new objects between collections; at Python's 700, importing numba is mostly collecting

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(twins.app)
app.add_typer(clouds.app)


@app.callback(invoke_without_command=True)
def railtwin(
    context: typer.Context, version: Annotated[bool, Option("--version", help="Show the version and exit.")] = False
) -> None:
    """Turn railway laser scans into a digital twin."""
    if version:
        from importlib import metadata

        typer.echo(f"railtwin {metadata.version('railtwin')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def main() -> None:
    terminal.show_notes()
    # A pool confines BLAS to one thread anyway. Said before NumPy loads, the others are never started.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(GC_THRESHOLD)
    share_heaps()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        code = app(prog_name="railtwin", standalone_mode=False)
    except RailtwinError as error:
        terminal.say(str(error))
        code = USER_MISTAKE
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        terminal.say(f"{error.format_message()} See `{context.command_path if context else 'railtwin'} --help`.")
        code = USER_MISTAKE
    gc.freeze()  # spares the interpreter a last walk through every object
    sys.exit(code)
