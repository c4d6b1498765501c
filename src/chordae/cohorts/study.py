"""One study, from its files to its result folder."""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from chordae.analyses import ANALYSES
from chordae.api.choice import fitting
from chordae.api.commands import analyze, inspect, run, share_out
from chordae.api.result import Result
from chordae.cohorts import record
from chordae.cohorts.destination import write_whole
from chordae.cohorts.job import OWN_FOLDER, Job, Outcome
from chordae.core.errors import Refusal
from chordae.core.findings import Finding
from chordae.core.study import Study
from chordae.io.corrections import corrections_file, read_corrections
from chordae.io.points import read_points
from chordae.io.write.folder import CORRECTIONS
from chordae.report.thumbnail import thumbnail


def run_study(job: Job) -> Outcome:
    try:
        return _bring_up_to_date(job)
    except Refusal as refusal:
        return Outcome("failed", str(refusal))
    except MemoryError:
        return Outcome("lost", "It ran out of memory. Run it on a machine with more.")
    except Exception as fault:
        logging.getLogger("chordae").exception("A study stopped at a fault in chordae.")
        return Outcome("fault", f"It stopped at a fault in chordae ({type(fault).__name__}).")


def _bring_up_to_date(job: Job) -> Outcome:
    # Taken first, so that a file which changes meanwhile is noticed by the next run.
    stamp, digest, corrections = record.stamp(job), record.digest(job), record.saved_corrections(job)
    with record.locked(job):
        if (earlier := record.read_record(job)) and earlier.digest == digest:
            record.write_record(job, replace(earlier, stamp=stamp))
            return Outcome("unchanged", numbers=record.numbers(job, earlier))
    result = _corrected(job, _opened(job))
    with record.locked(job):
        if record.saved_corrections(job) != corrections:
            return Outcome("lost", "Its corrections changed while it ran. Run the same command again.")
        _save(job, result)
        layouts = {analysis: own.layout for analysis, own in result.analyses.items()}
        names = {f"{analysis}.{key}": name for analysis, own in layouts.items() for key, name in own.names.items()}
        headline = [f"{analysis}.{key}" for analysis, own in layouts.items() for key in own.headline]
        made = record.Record(stamp, digest, record.result_digest(job), names, headline)
        record.write_record(job, made)
        return Outcome("analysed", numbers=record.numbers(job, made))


def _opened(job: Job) -> Study:
    try:
        return inspect(job.path)
    except Refusal as refusal:
        # Further lines list the dates and file names of each patient, which must not reach the tables.
        raise Refusal(str(refusal).partition("\n")[0]) from refusal


def _save(job: Job, result: Result) -> None:
    job.own_file("records").unlink(missing_ok=True)
    file = job.folder / CORRECTIONS
    applied = {name: own.corrections for name, own in result.analyses.items() if own.corrections}
    others = {name: own for name, own in read_corrections(file).items() if name not in applied} if applied else {}
    for own in result.analyses.values():
        # As in the tables. The entry may be a link that was made to hide the name of its target.
        own.study_name = (own.automatic or own).study_name = job.study
    skipped = {name: job.without_paths(reason) for name, reason in result.skipped.items()}
    inputs = (job.path, *job.files.values())
    replace(result, skipped=skipped, inputs=inputs, shared_files=f"../{OWN_FOLDER}").save(job.folder, overwrite=True)
    if others:
        # They apply again when a later run includes their analysis.
        write_whole(file, corrections_file(applied | others))
    write_whole(job.own_file("thumbnails"), thumbnail(result.analyses.values()))


def _corrected(job: Job, study: Study) -> Result:
    """With the saved corrections or, where those no longer fit, without them and with a warning."""
    file = job.folder / CORRECTIONS
    try:
        if file.is_file() and (job.analysis is None or job.analysis in read_corrections(file)):
            return _measured(job, study, file)
    except Refusal as refusal:
        result = _measured(job, study, None)
        cause = job.without_paths(str(refusal))
        message = f"These numbers are automatic: {CORRECTIONS} is kept, but could not be applied. {cause}"
        for own in result.analyses.values():
            own.findings.insert(0, Finding("warning", "corrections-not-applied", message))
        return result
    return _measured(job, study, None)


def _measured(job: Job, study: Study, corrections: Path | None) -> Result:
    options: dict[str, Any] = {**job.options, "corrections": corrections}
    if job.analysis:
        return run(job.analysis, study, **_spelled_out(job.analysis, options))
    shares = share_out(options.pop("settings"))
    each: dict[str, Any] = {name: _spelled_out(name, {"settings": shares[name]}) for name in ANALYSES}
    fit = [analysis for analysis in ANALYSES.values() if fitting(study, analysis)]
    if labels := options.pop("labels", None):
        taker = _only([analysis.name for analysis in fit if analysis.takes_labels], "labels")
        each[taker] |= {"labels": labels, "label_map": options.pop("label_map", None)}
    if points := options.pop("points", None):
        given = read_points(points).keys()
        taker = _only([analysis.name for analysis in fit if given & set(analysis.point_names)], "points")
        each[taker]["points"] = points
    if "frame" in options:
        each["cusps"]["frame"] = options.pop("frame")
    return analyze(study, each=each, **options)


def _spelled_out(name: str, options: dict[str, Any]) -> dict[str, Any]:
    """With the defaults stated, or corrections would bring back the method and settings of an earlier run."""
    analysis = ANALYSES[name]
    return {"method": analysis.methods[0], **options, "settings": asdict(analysis.settings()) | options["settings"]}


def _only(takers: list[str], what: str) -> str:
    if len(takers) != 1:
        doubt = f"could be for {' or '.join(takers)}" if takers else "fit no analysis that the study was recognised for"
        raise Refusal(f"Its {what} {doubt}. Name one with --analysis, or in the manifest's column analysis.")
    return takers[0]
