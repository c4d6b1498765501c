"""The study and a result as the page shows them. Numbers are worded, and figures laid out, as in the report."""

from dataclasses import asdict
from typing import Any

from chordae.analyses import ANALYSES, Analysis
from chordae.api.case import summary
from chordae.api.choice import fitting
from chordae.api.draft import Draft
from chordae.api.session import Session
from chordae.core.study import MODALITY, Series, extent
from chordae.report import bullseyes, plots
from chordae.report.text import number, rows
from chordae.viewer.guide import describe_part
from chordae.viewer.marks import marks, rings, ventricle_middle
from chordae.viewer.outlines import slice_names, volume_labels

PHASES = {"end_diastole": "lv_edv", "end_systole": "lv_esv"}
"""The measurement that names the frame of each."""


def describe_study(session: Session) -> dict[str, Any]:
    return {
        "analyses": [_analysis(analysis, session) for analysis in ANALYSES.values()],
        "series": [
            {"id": one.id, "description": one.description, "kind": _kind(one), "size": extent(*one.shape[:2])}
            for one in session.study.series
        ],
        "dicom": session.study.tagged,
        "out": str(session.out),
        "unsaved": session.unsaved,
        "hasReport": (session.out / "report.html").is_file(),
    }


def _kind(series: Series) -> str:
    return ", ".join(filter(None, (series.kind, series.recognition.view)))


def _analysis(analysis: Analysis, session: Session) -> dict[str, Any]:
    modality, kind = MODALITY[analysis.series_kind], analysis.series_kind
    return {
        "name": analysis.name,
        "title": kind[0].upper() + kind[1:],
        "summary": analysis.summary,
        "takesViews": analysis.takes_views,
        "methods": analysis.methods,
        "points": [describe_part(name) for name in analysis.point_names],
        "leastPoints": analysis.least_points,
        "fitting": [one.id for one in fitting(session.study, analysis)],
        "possible": [one.id for one in session.study.series if one.shape[0] and one.modality in (None, modality)],
        "hasResult": analysis.name in session.analyses,
        "options": _options(analysis.name, session),
    }


def _options(name: str, session: Session) -> dict[str, Any]:
    """Those of its result, which another run starts from."""
    if draft := session.drafts.get(name):
        return draft.case.source.options | {"dicom": draft.case.job.dicom}
    if session.saved and name in session.saved.sources:
        return session.saved.sources[name].options | {"dicom": session.saved.has_dicom}
    return {}


def describe_result(draft: Draft) -> dict[str, Any]:
    result, job = draft.current, draft.case.job
    in_volume = MODALITY[job.analysis.series_kind] != "MR"
    return {
        "title": result.layout.title,
        "method": result.method,
        "headline": _rows(draft, list(result.layout.headline)),
        "table": _rows(draft, list(dict.fromkeys([*result.layout.names, *result.measurements]))),
        "plots": [asdict(plot) for plot in plots.plots(result)],
        "plotArea": [plots.LEFT, plots.RIGHT, plots.TOP, plots.BOTTOM],
        "targets": [asdict(target) for target in bullseyes.targets(result.bullseyes)],
        "findings": [asdict(finding) for finding in result.findings if finding.code != "corrected"],
        "notices": draft.notices,
        "takes": {kind: [describe_part(name) for name in names if name] for kind, names in draft.case.takes.items()},
        "middle": None if in_volume or job.analysis.takes_views else ventricle_middle(draft).tolist(),
        "marks": marks(draft),
        "rings": rings(draft) if in_volume else [],
        "outlines": [
            describe_part(name) for name in (volume_labels(draft).values() if in_volume else slice_names(draft))
        ],
        "phases": {name: result.measurements[key].frame for name, key in PHASES.items() if key in result.measurements},
        "corrections": summary(draft.edits),
        "correctedFrames": sorted({edit.frame for edit in draft.edits if edit.frame is not None}),
        "canUndo": draft.can_undo,
        "canRedo": draft.can_redo,
    }


def _rows(draft: Draft, keys: list[str]) -> list[dict[str, Any]]:
    """With the automatic value beside each that has changed."""
    table = []
    for row in rows(draft.current, keys):
        automatic = draft.automatic.measurements.get(row.key)
        was = number(automatic.value) if automatic else "absent"
        table.append(asdict(row) | {"was": None if was == row.value else was})
    return table
