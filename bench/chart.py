"""The comparisons that have a goal, as an SVG with a pair of bars for each."""

from collections.abc import Iterable
from html import escape

from .measure import Result, Timing

WIDTH, LABEL_WIDTH, BAR_WIDTH = 760, 190, 470
TITLE_HEIGHT, BAR_HEIGHT, GAP = 24, 18, 14
OURS, PEER, TEXT = "#0d9488", "#9ca3af", "#1f2937"


def bar(timing: Timing, top: int, longest_ms: float, colour: str) -> str:
    length = max(1, round(BAR_WIDTH * timing.median_ms / longest_ms))
    figure = f"{timing.median_ms:,.0f}" if timing.median_ms >= 100 else f"{timing.median_ms:.1f}"
    return (f'<text x="{LABEL_WIDTH - 8}" y="{top + 12}" text-anchor="end">{escape(timing.name)}'
            f'</text><rect x="{LABEL_WIDTH}" y="{top}" width="{length}" height="{BAR_HEIGHT - 4}"'
            f' rx="2" fill="{colour}"/>'
            f'<text x="{LABEL_WIDTH + length + 6}" y="{top + 12}">{figure} ms</text>')


def draw(results: Iterable[Result]) -> str:
    """Each pair has a scale of its own."""
    rows, top = [], GAP
    for result in results:
        if result.reach is None or len(result.timings) != 2:
            continue
        rows.append(f'<text x="16" y="{top + 14}" font-weight="600">'
                    f'{escape(result.measure.strip())}</text>')
        top += TITLE_HEIGHT
        longest_ms = max(timing.median_ms for timing in result.timings)
        for timing, colour in zip(result.timings, (OURS, PEER)):
            rows.append(bar(timing, top, longest_ms, colour))
            top += BAR_HEIGHT
        top += GAP
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top}" fill="{TEXT}"'
        ' font-family="system-ui, sans-serif" font-size="13">',
        '<rect width="100%" height="100%" rx="6" fill="white"/>', *rows, "</svg>\n"])
