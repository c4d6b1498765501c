"""`chordae cohort`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chordae.analyses import ANALYSES
from chordae.cli.shared import SOME_FAILED, Dicom, Settings, setting_pairs

if TYPE_CHECKING:
    from chordae.cohorts import Cohort

MOST_LISTED = 10


def cohort(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="Holds a DICOM folder, zip, NIfTI or NRRD file for each study.")
    ],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="The folder for the tables and results.")],
    analysis: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"One of: {', '.join(ANALYSES)}. Else all that a study allows.")
    ] = None,
    manifest: Annotated[
        Path | None,
        typer.Option(metavar="CSV", help="For each study: subject, visit, series, labels, points, height, weight."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use this Dask cluster instead of this machine.")
    ] = None,
    method: Annotated[str | None, typer.Option(metavar="NAME", help="The method of --analysis.")] = None,
    settings: Settings = None,
    label_map: Annotated[
        str | None, typer.Option(metavar="FROM=TO,...", help="Renumber the manifest's label maps, as in 1=3,3=1.")
    ] = None,
    templates: Annotated[Path | None, typer.Option(metavar="FILE", help="As in `scar`.")] = None,
    atlas: Annotated[Path | None, typer.Option(metavar="DIR", help="As in `cusps`.")] = None,
    dicom: Dicom = False,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Studies at once, a core each. Else as cores and memory allow.")
    ] = None,
    time_limit: Annotated[float, typer.Option(metavar="SECONDS", help="For one study.")] = 1800,
    memory_limit: Annotated[
        float | None, typer.Option(metavar="GB", help="For one study. Else what the machine can spare.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", metavar=" ", help="Redo every study, also those that have not changed.")
    ] = False,
) -> None:
    """Analyse every study of a folder into one table. Run it again to finish what is missing or has changed."""
    from chordae import cohorts
    from chordae.cli import display

    try:
        with display.progress_bars():
            done = cohorts.cohort(
                folder,
                out,
                analysis=analysis,
                manifest=manifest,
                scheduler=scheduler,
                method=method,
                settings=setting_pairs(settings),
                label_map=label_map,
                templates=templates,
                atlas=atlas,
                dicom=dicom,
                workers=workers,
                time_limit=time_limit,
                memory_limit=memory_limit,
                overwrite=overwrite,
            )
    except KeyboardInterrupt:
        print("Interrupted. Finished studies are kept, and the same command does the rest.", file=sys.stderr)
        raise
    _show(done)
    if done.failed:
        raise typer.Exit(SOME_FAILED)


def _show(done: "Cohort") -> None:
    from chordae.core.estimates import counted

    failed = done.failed
    lines = [f"Note: {note}" for note in done.notes]
    lines += [f"Failed {study}: {' '.join(why.split())}" for study, why in list(failed.items())[:MOST_LISTED]]
    if len(failed) > MOST_LISTED:
        lines.append(f"The table has the reasons of {len(failed) - MOST_LISTED:,} more.")
    to_check = sum(bool(one.doubtful or one.outlying) for one in done.summaries)
    lines.append(
        f"{counted(len(done.summaries))}: {done.analysed:,} analysed, {done.unchanged:,} unchanged, "
        f"{len(failed):,} failed in whole or in part; {to_check:,} doubtful or outlying."
    )
    for line in [*lines, f"Table: {done.out / 'cohort.csv'}", f"Overview: {done.out / 'index.html'}"]:
        print("".join(letter if letter.isprintable() else "?" for letter in line))
