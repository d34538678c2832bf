"""The drain section as an SVG bar chart, a panel for each workload."""

from html import escape
from statistics import median

from .drain import FROM_DIR, RECVLOGICAL, SQL_FUNCTION, STREAMED, WALDUMP
from .results import Section, number

TITLE = "Seconds to drain a backlog to a file (shorter is better)"
COLOURS = {
    **dict.fromkeys([*FROM_DIR, *STREAMED], "#1f6fb2"),
    **dict.fromkeys([*RECVLOGICAL, SQL_FUNCTION], "#c9803a"),
    WALDUMP: "#8c8c8c",
}
COLUMNS = 2
MARGIN, LABEL, BAR, VALUE, ROW = 16, 200, 200, 60, 19
PANEL_WIDTH = LABEL + BAR + VALUE
PANEL_HEIGHT = (len(COLOURS) + 2) * ROW


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(content)}</text>'


def panel(title: str, seconds: dict[str, float], left: int, top: int) -> list[str]:
    """Each panel has its own scale, from zero to its longest bar."""
    parts = [text(left + LABEL, top + 13, title, 'font-weight="bold"')]
    for row, (name, value) in enumerate(seconds.items(), 1):
        x, y = left + LABEL, top + row * ROW
        width = BAR * value / max(seconds.values())
        parts += [
            text(x - 6, y + 12, name, 'text-anchor="end"'),
            f'<rect x="{x}" y="{y + 1}" width="{width:.1f}" height="14" fill="{COLOURS[name]}"/>',
            text(x + width + 5, y + 12, f"{number(value)} s"),
        ]
    return parts


def chart(drain: Section) -> str:
    top = MARGIN + 2 * ROW
    width = 2 * MARGIN + COLUMNS * PANEL_WIDTH
    height = top + (len(drain.samples) + COLUMNS - 1) // COLUMNS * PANEL_HEIGHT
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
        ' font-family="sans-serif" font-size="12" fill="#222">',
        f"<title>{TITLE}</title>",
        f'<rect width="{width}" height="{height}" fill="white"/>',
        text(MARGIN, MARGIN + 12, TITLE, 'font-size="15" font-weight="bold"'),
    ]
    for index, (workload, runs) in enumerate(drain.samples.items()):
        seconds = {x: median(run["seconds"] for run in runs[x]) for x in COLOURS if x in runs}
        row, column = divmod(index, COLUMNS)
        parts += panel(workload, seconds, MARGIN + column * PANEL_WIDTH, top + row * PANEL_HEIGHT)
    return "\n".join([*parts, "</svg>\n"])
