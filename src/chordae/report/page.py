"""One offline HTML page for the results of a study."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from chordae.core.result import AnalysisResult


def render_report(results: dict[str, AnalysisResult], skipped: dict[str, str] | None = None) -> str:
    """The page for `results`, by analysis. `skipped` gives the reason for each analysis that did not run."""
    templates = Environment(loader=PackageLoader("chordae.report"), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("report.html").render(results=results, skipped=skipped or {})
