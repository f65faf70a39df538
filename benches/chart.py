"""Cost against the number of resources, as SVG. Both axes are logarithmic."""

from __future__ import annotations

from collections.abc import Iterator
from math import ceil, floor, log10

from measures import Figures
from tables import OUR_COUNTS, PEER_COUNTS

WIDTH, HEIGHT = 300, 220
LEFT, TOP, GAP, BELOW = 56, 62, 76, 52
PANELS = (("CPU seconds, first creation and restart", "cpu_s"), ("peak memory, MiB", "peak_mib"))
SERIES = (("ansible-operator", "peer", PEER_COUNTS, "#d55e00"), ("understudy", "ours", OUR_COUNTS, "#0072b2"))
PHASES = (("create", "none"), ("restart", "5 4"))


def _text(x: float, y: float, text: str, anchor: str = "middle", colour: str = "#333") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{text}</text>'


def _panel(figures: dict[str, Figures], title: str, name: str) -> Iterator[str]:
    # A process that used under one clock tick reads as zero.
    lines = [
        (colour, dashes, [(count, max(figures[f"{who}/{count}"][f"{phase}_{name}"], 0.01)) for count in counts])
        for _, who, counts, colour in SERIES
        for phase, dashes in PHASES
    ]
    powers = [log10(value) for _, _, points in lines for _, value in points]
    low, high = floor(min(powers)), ceil(max(powers))

    def x(count: int) -> float:
        return WIDTH * log10(count) / log10(OUR_COUNTS[-1])

    def y(value: float) -> float:
        return HEIGHT * (high - log10(value)) / (high - low)

    yield _text(WIDTH / 2, -14, title)
    yield _text(WIDTH / 2, HEIGHT + 38, "resources")
    yield from (_text(x(count), HEIGHT + 18, f"{count:,}") for count in OUR_COUNTS)
    for value in (10.0**power for power in range(low, high + 1)):
        yield f'<path d="M0 {y(value):.0f}H{WIDTH}" stroke="#ddd"/>'
        yield _text(-8, y(value) + 4, f"{value:,g}", "end")
    for colour, dashes, points in lines:
        corners = " ".join(f"{x(count):.1f},{y(value):.1f}" for count, value in points)
        stroke = f'stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
        yield f'<polyline points="{corners}" fill="none" {stroke}/>'
        yield from (
            f'<circle cx="{x(count):.1f}" cy="{y(value):.1f}" r="3" fill="{colour}"/>' for count, value in points
        )


def render(figures: dict[str, Figures]) -> str:
    width, height = LEFT + 2 * WIDTH + GAP + 30, TOP + HEIGHT + BELOW
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        'font-family="sans-serif" font-size="13">',
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        *(_text(LEFT + 140 * at, 20, f"● {label}", "start", colour) for at, (label, *_, colour) in enumerate(SERIES)),
        _text(width - 30, 20, "solid: first creation; dashed: after a restart", "end"),
    ]
    for at, (title, name) in enumerate(PANELS):
        parts += [
            f'<g transform="translate({LEFT + at * (WIDTH + GAP)} {TOP})">',
            *_panel(figures, title, name),
            "</g>",
        ]
    return "\n".join([*parts, "</svg>\n"])
