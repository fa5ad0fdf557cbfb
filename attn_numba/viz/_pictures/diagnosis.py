"""What the simulator found, at its lines. A race has two sides, which stand next to each other."""

from attn_numba.sim import Finding, Report, Site
from attn_numba.viz._render import markup, style
from attn_numba.viz._render.listing import Source, listing
from attn_numba.viz._render.markup import Display

_CONTEXT = 2  # lines on each side


def findings(report: Report) -> Display:
    """Each finding of a launch, with the source around the lines involved."""
    require_report(report)
    if not report.findings:
        return markup.paragraph("The simulator found nothing wrong.")
    return markup.stack(*map(_finding, report.findings))


def summary(report: Report, otherwise: str = "") -> Display:
    """For a picture of something else, which must not hide that the launch went wrong."""
    if report.findings:
        return findings(report)
    return markup.notice(otherwise) if otherwise else markup.stack()


def require_report(report: object) -> None:
    if not isinstance(report, Report):
        raise TypeError(
            f"report is of type {type(report).__name__}: pass what sim.launch(kernel, grid, block, *args) returned"
        )


def _finding(finding: Finding) -> Display:
    sites = [site for site in finding.sites or [Site(finding.file, finding.line, "")] if site.line > 0]
    if not sites:
        return markup.notice(finding.message)
    sides = [_side(site, with_note=len(sites) > 1) for site in sites]  # a lone note is in the message already
    html = "".join(f'<div style="flex: 1 1 26em; min-width: 0">{side.html}</div>' for side in sides)
    side_by_side = Display(
        f'<div style="display: flex; flex-wrap: wrap; gap: 0 1em">{html}</div>', markup.stack(*sides).text
    )
    title = f"{'Advice' if finding.advice else 'Found'}: {finding.kind.replace('-', ' ')}"
    return markup.stack(markup.heading(title), side_by_side, markup.notice(finding.message))


def _side(site: Site, with_note: bool) -> Display:
    source = Source(site.file)
    colour = style.BLUE if site.action == "read" else style.RED
    near = range(max(1, site.line - _CONTEXT), max(site.line, min(len(source.lines), site.line + _CONTEXT)) + 1)
    rows = [source.row(number, f"{colour}38" if number == site.line else "") for number in near]
    rows[site.line - near.start] = rows[site.line - near.start]._replace(number=f"▶ {site.line}")
    note = markup.paragraph(site.note, f"border-left: 4px solid {colour}; padding-left: 0.7em")
    return markup.stack(note if with_note and site.note else markup.stack(), listing(source.title, rows))
