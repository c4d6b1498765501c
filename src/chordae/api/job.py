"""The steps of one analysis on one study: choose its series, segment, and measure."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

from chordae.analyses import Analysis
from chordae.api.choice import choose
from chordae.api.dicom import ask_for_dicom, check_is_dicom
from chordae.api.long_axes import LongAxes, choose_long_axes
from chordae.api.options import Options, body_surface, check_points
from chordae.core.anatomy import Anatomy
from chordae.core.axial import in_axial_order
from chordae.core.findings import Finding
from chordae.core.image import Image
from chordae.core.request import Request
from chordae.core.result import AnalysisResult
from chordae.core.study import MODALITY, Series, Study


@dataclass(frozen=True, eq=False)
class Job:
    analysis: Analysis
    series: Series
    scan: Image
    request: Request[Any]
    findings: list[Finding]
    """What reading and choosing the scan gave."""
    dicom: bool = False
    long_axes: LongAxes | None = None
    study_name: str = ""

    def segment(self) -> Anatomy:
        return self.analysis.pipeline.segment(self.scan, self.request)

    def measure(self, anatomy: Anatomy) -> AnalysisResult:
        result: AnalysisResult = self.analysis.pipeline.measure(self.scan, anatomy, self.request)
        for name in [name for name, found in result.measurements.items() if not math.isfinite(found.value)]:
            del result.measurements[name]
            message = f"{result.layout.names.get(name, name)} could not be computed from this scan."
            result.findings.append(Finding("warning", "not-measurable", message))
        result.findings = [*result.findings, *self.findings]
        if self.long_axes:
            result.findings += self.long_axes.findings(getattr(anatomy, "views", {}))
        result.settings, result.timing = asdict(self.request.settings), result.timing or self.scan.timing
        result.study_name = self.study_name
        if self.dicom and self.request.pictures:
            ask_for_dicom(result, self.scan)
        return result


def prepare(analysis: Analysis, study: Study, request: Request[Any], options: Options) -> Job:
    if dicom := bool(options.get("dicom")):
        check_is_dicom(study)
    area, indexing = body_surface(study, options.get("height"), options.get("weight"))
    if analysis.takes_views:
        views = choose_long_axes(study, analysis, options.get("series"))
        check_points(request.points, [views.images[name] for name in views.series], options.get("points"))
        series, request = views.series[views.longest], replace(request, body_surface_m2=area, views=views.images)
        return Job(analysis, series, series.image, request, indexing, dicom, views, getattr(study, "name", ""))
    series, choosing = choose(study, analysis, options.get("series"))
    scan, request = series.image, replace(request, body_surface_m2=area)
    if MODALITY[analysis.series_kind] == "CT":
        # Only CT, whose labels lie on a working grid. Those of MRI and echo keep the input's own.
        scan = in_axial_order(scan)
    check_points(request.points, [scan], options.get("points"))
    return Job(analysis, series, scan, request, [*scan.findings, *choosing, *indexing], dicom=dicom)
