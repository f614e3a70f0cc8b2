"""The `railtwin` command. Nothing heavy is imported until a command needs it."""

import datetime
import gc
import os
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import twin
from ontology.errors import RailtwinError
from twin import summaries, terminal
from twin.queries import TIME_LIMIT, Format, shipped_queries

USER_MISTAKE = 2  # exit code
MAX_WORKERS = 1024
GC_THRESHOLD = 200_000  # new objects between collections; at Python's 700, importing numba is mostly collecting

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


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


Folder = Annotated[Path, Argument(metavar="TWIN", help="A twin's folder.")]
Scans = Annotated[list[str], Argument(metavar="SCAN", help="LAS or LAZ files, folders or patterns.")]
Date = Annotated[str | None, Option(metavar="YYYY-MM-DD", help="The survey's date. [default: from the scans]")]
System = Annotated[
    str | None, Option(metavar="EPSG:N", help="The system that the scans are in. [default: from their headers]")
]
BaseIri = Annotated[str | None, Option(metavar="IRI", help="The namespace of the assets in the graph.")]
Rules = Annotated[
    list[Path] | None, Option(metavar="FILE.ttl", help="Your own classes, rules and thresholds. May be repeated.")
]
Control = Annotated[
    Path | None, Option(metavar="POINTS.csv", help="Surveyed rail tops or mast feet, for the absolute accuracy.")
]
Classifier = Annotated[
    Path | None, Option("--model", metavar="MODEL", help="A point classifier, whose classes become facts for rules.")
]
Workers = Annotated[
    int | None, Option(min=1, max=MAX_WORKERS, metavar="N", help="Threads to use. [default: one per core]")
]
When = Annotated[
    str | None, Option(metavar="N|YYYY-MM-DD", help="The twin as it was after that epoch, or on that day.")
]


@app.command()
def build(
    scans: Scans,
    out: Annotated[Path, Option("--out", "-o", metavar="TWIN", help="The new twin's folder.")],
    date: Date = None,
    crs: System = None,
    base_iri: BaseIri = None,
    rules: Rules = None,
    control: Control = None,
    model: Classifier = None,
    workers: Workers = None,
) -> None:
    """Find the railway in scans, and write a new twin."""
    options = _survey_options(date, crs, base_iri, rules, workers)
    with terminal.held_messages(), terminal.progress() as progress:
        built = twin.build(scans, out, **options, control=control, model=model, progress=progress)
    typer.echo(terminal.summary(built))


@app.command()
def sync(
    folder: Folder,
    scans: Scans,
    date: Date = None,
    crs: System = None,
    base_iri: BaseIri = None,
    rules: Rules = None,
    control: Control = None,
    model: Classifier = None,
    workers: Workers = None,
) -> None:
    """Add a later survey to a twin, and report what changed."""
    options = _survey_options(date, crs, base_iri, rules, workers)
    with terminal.held_messages(), terminal.progress() as progress:
        result = twin.sync(folder, scans, **options, control=control, model=model, progress=progress)
    typer.echo(summaries.synced(result))


def _survey_options(
    date: str | None, crs: str | None, base_iri: str | None, rules: list[Path] | None, workers: int | None
) -> dict[str, Any]:
    if workers:
        os.environ["RAYON_NUM_THREADS"] = str(workers)  # the LAZ decoder's own pool
    day = None if date is None else _day(date)
    return {"date": day, "crs": crs, "base_iri": base_iri, "rules": rules or (), "workers": workers}


@app.command()
def log(folder: Folder) -> None:
    """List a twin's epochs."""
    typer.echo(summaries.logged(twin.log(folder)))


@app.command()
def undo(folder: Folder) -> None:
    """Take a twin's last epoch back. Nothing is deleted."""
    typer.echo(summaries.undone(twin.undo(folder)))


@app.command()
def refresh(folder: Folder) -> None:
    """Apply a twin's edited corrections.toml."""
    typer.echo(summaries.refreshed(twin.refresh(folder)))


@app.command(epilog=f"Shipped queries: {', '.join(shipped_queries())}.")
def query(
    folder: Folder,
    text: Annotated[str, Argument(metavar="QUERY", help="SPARQL, a .rq file, or the name of a shipped query.")],
    form: Annotated[Format, Option("--format", "-f", help="turtle is for CONSTRUCT and DESCRIBE.")] = "table",
    epoch: When = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="Stop the query after this long.")] = TIME_LIMIT,
) -> None:
    """Ask a twin's graph a question."""
    answer = twin.query(folder, text, epoch=epoch, timeout=timeout).text(form)
    typer.echo(answer if form == "table" else answer.encode(), nl=False)  # files are UTF-8 on every system


@app.command()
def explain(
    folder: Folder,
    asset: Annotated[str, Argument(metavar="ASSET", help='A name such as "Mast 7", an id, or the start of an id.')],
) -> None:
    """Show what was measured on an asset, and which rules fired on which facts."""
    typer.echo(twin.explain(folder, asset).text(), nl=False)


@app.command()
def export(
    folder: Folder,
    file: Annotated[
        Path,
        Argument(metavar="FILE", help="Ends in .ifc .ttl .jsonld .xml (LandXML) .gpkg .geojson .dxf .csv or .laz."),
    ],
    epoch: When = None,
    scans: Annotated[
        list[str] | None, Option(metavar="SCAN", help="For .laz: where the scans are now. May be repeated.")
    ] = None,
) -> None:
    """Write a twin in another format, chosen by the file's ending.

    findings.csv, geometry.csv, residuals.csv and matches.csv are the inspection's tables.
    """
    with terminal.held_messages(), terminal.progress() as progress:
        written = twin.export(folder, file, epoch=epoch, scans=scans, progress=progress)
    typer.echo(f"{written}: written")


@app.command(epilog="If RAILTWIN_TOKEN is set, every request must show that token.")
def serve(
    folder: Folder,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but a loopback one needs a token.")] = "127.0.0.1",
    timeout: Annotated[float, Option(metavar="SECONDS", help="Stop a query after this long.")] = TIME_LIMIT,
) -> None:
    """Serve the report, a REST API and a SPARQL endpoint."""

    def ready(address: str) -> None:
        typer.echo(f"{folder}: served at {address} until Ctrl-C")

    twin.serve(folder, host=host, port=port, token=os.environ.get("RAILTWIN_TOKEN"), timeout=timeout, ready=ready)


def _length(text: str) -> Any:
    return Option(metavar="METRES", help=f"{text} [default: from the data]")


@app.command()
def compare(
    a: Annotated[str, Argument(metavar="A", help="The earlier cloud: a LAS or LAZ file, a folder or a pattern.")],
    b: Annotated[str, Argument(metavar="B", help="The later cloud; for c2m a mesh, an IFC file or a twin.")],
    out: Annotated[Path, Option("--out", "-o", metavar="OUT.laz", help="A .json and a .png go beside it.")],
    method: Annotated[Literal["m3c2", "c2c", "c2m", "dod", "visibility"], Option(help="How to measure.")] = "m3c2",
    core: Annotated[str | None, Option(metavar="FILE", help="The points to measure at. [default: A's]")] = None,
    normal_radius: Annotated[list[float] | None, _length("For normals. If repeated, the flattest is taken.")] = None,
    radius: Annotated[float | None, _length("Of the cylinder.")] = None,
    depth: Annotated[float | None, _length("The largest distance to look for, either way.")] = None,
    cell: Annotated[float | None, _length("Of terrain models and regions.")] = None,
    registration_error: Annotated[
        float | None, Option(metavar="METRES", help="Between the clouds. [default: 0.002, or what --register leaves]")
    ] = None,
    local_plane: Annotated[bool, Option("--local-plane", help="c2c: to a plane through the nearest points.")] = False,
    path: Annotated[Path | None, Option(metavar="FILE", help="visibility: B's scanner, as [time,]x,y,z.")] = None,
    path_a: Annotated[Path | None, Option(metavar="FILE", help="visibility: A's scanner.")] = None,
    remove_outliers: Annotated[bool, Option("--remove-outliers", help="Leave out isolated points.")] = False,
    register: Annotated[bool, Option("--register", help="First fit B to the parts of A that did not move.")] = False,
    crs: Annotated[str | None, Option(metavar="EPSG:N", help="The clouds' system. [default: their headers']")] = None,
    workers: Workers = None,
) -> None:
    """Measure the change between two clouds, point by point."""
    with terminal.held_messages(), terminal.progress() as progress:
        result = twin.compare(
            a,
            b,
            out,
            method=method,
            core=core,
            normal_radius=normal_radius,
            radius=radius,
            depth=depth,
            cell=cell,
            registration_error=registration_error,
            local_plane=local_plane,
            path=path,
            path_a=path_a,
            remove_outliers=remove_outliers,
            register=register,
            crs=crs,
            workers=workers,
            progress=progress,
        )
    typer.echo(f"{out}: {result.text()}")


Second = Annotated[str | None, Option(metavar="SCAN", help="Another wavelength or epoch of the same place.")]
Context = Annotated[str | None, Option(metavar="SCAN", help="A classified cloud of the same place.")]


@app.command()
def train(
    source: Annotated[list[str], Argument(metavar="SCAN", help="Labelled files, folders or patterns; or one twin.")],
    out: Annotated[Path, Option("--out", "-o", metavar="MODEL", help="The model's file.")],
    label: Annotated[str, Option(metavar="FIELD", help="The field that holds the classes.")] = "classification",
    config: Annotated[Path | None, Option(metavar="FILE.toml", help="Features, scales and trees.")] = None,
    second: Second = None,
    context: Context = None,
    scans: Annotated[
        list[str] | None, Option(metavar="SCAN", help="For a twin: where its scans are now. May be repeated.")
    ] = None,
    crs: System = None,
    workers: Workers = None,
) -> None:
    """Learn point classes from a labelled field, or from a twin's fitted assets."""
    options: dict[str, Any] = {"second": second, "context": context, "crs": crs, "workers": workers}
    with terminal.held_messages(), terminal.progress() as progress:
        model = twin.train(source, out, label=label, config=config, scans=scans, progress=progress, **options)
    typer.echo(f"{out}: {model.report.text()}", nl=False)


@app.command()
def classify(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file made by `railtwin train`.")],
    scans: Scans,
    out: Annotated[Path, Option("--out", "-o", metavar="OUT.laz", help="Every point, with class and confidence.")],
    second: Second = None,
    context: Context = None,
    crs: System = None,
    workers: Workers = None,
) -> None:
    """Give each point of a scan its class, by a model."""
    with terminal.held_messages(), terminal.progress() as progress:
        result = twin.classify(
            model, scans, out, second=second, context=context, crs=crs, workers=workers, progress=progress
        )
    typer.echo(f"{out}: {result.text()}", nl=False)


@app.command()
def simulate(
    out: Annotated[Path, Argument(metavar="OUT", help="A new folder for the scans and truth.json.")],
    scene: Annotated[str, Option(metavar="NAME", help="Such as mainline, station, branch or street.")] = "mainline",
    sensor: Annotated[Literal["mobile", "drone", "aircraft"], Option(help="What carries the scanner.")] = "mobile",
    length: Annotated[float | None, Option(metavar="METRES", help="Of the line. [default: the scene's own]")] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same survey.")] = 0,
    density: Annotated[float | None, Option(metavar="N", help="Points per square metre. [default: by sensor]")] = None,
    gauge: Annotated[float, Option(metavar="METRES", help="Of the track.")] = 1.435,
    crs: Annotated[str, Option(metavar="EPSG:N", help="The map grid, or 'none' for local coordinates.")] = "EPSG:25832",
    labels: Annotated[bool, Option(help="Give each point its true class, in an extra field.")] = True,
) -> None:
    """Make a synthetic survey, with its truth."""
    grid = None if crs.lower() == "none" else crs
    twin.simulate(
        out, scene=scene, sensor=sensor, length=length, seed=seed, density=density, gauge=gauge, crs=grid, labels=labels
    )
    typer.echo(f"{out}: a {sensor} survey of the {scene} scene, with its truth in truth.json")


def _day(text: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(text)
    except ValueError as error:
        raise RailtwinError(f"--date {text}: not a date; write it as year-month-day, such as 2026-03-14") from error


def main() -> None:
    terminal.show_notes()
    # Our own threads fill the cores, and the matrices are small: a pool of BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(GC_THRESHOLD)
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
