"""The figures as Markdown. A row whose step has not been run is left out."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable

from measures import Figures

PEER_COUNTS = (1, 10)
OUR_COUNTS = (1, 10, 100, 1000, 10_000)
Row = tuple[str, ...]


def _round(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def _time(seconds: float) -> str:
    return f"{_round(seconds)} s" if seconds >= 1 else f"{_round(seconds * 1000)} ms"


def _memory(mib: float) -> str:
    return f"{mib:,.0f} MiB"


def _count(number: float) -> str:
    return f"{number:,.0f}"


def _table(header: Row, rows: Iterable[Callable[[], Row]]) -> str:
    lines = ["| " + " | ".join(header) + " |", "|---" * len(header) + "|"]
    for row in rows:
        with contextlib.suppress(KeyError):
            lines.append("| " + " | ".join(row()) + " |")
    return "\n".join(lines)


def _side_by_side(figures: dict[str, Figures]) -> str:
    def row(title: str, step: str, name: str, show: Callable[[float], str], each: bool = False) -> Callable[[], Row]:
        def cells() -> Row:
            theirs, ours = (figures[f"{who}/{step or count}"][name] / (count if each else 1) for who, count in sides)
            return title, show(theirs), show(ours), _round(theirs / ours)

        return cells

    sides = (("peer", 10), ("ours", 1000))
    rows = [
        row("AWX, a run with nothing to do", "awx", "idle_run_s", _time),
        row("AWX, requests in that run", "awx", "idle_run_requests", _count),
        row("AWX, peak memory with child processes", "awx", "peak_mib", _memory),
        row("typical role, CPU per resource after a restart", "", "restart_cpu_s", _time, each=True),
        row("typical role, CPU per resource at first creation", "", "create_cpu_s", _time, each=True),
        row("typical role, repair of a deleted child", "", "repair_s", _time),
        row("one resource among 20,000 Secrets of 4 kB, memory at rest", "secrets", "with_mib", _memory),
    ]
    return _table(("measure", "`ansible-operator`", "`understudy`", "ratio"), rows)


def _scale(figures: dict[str, Figures]) -> str:
    def row(count: int) -> Callable[[], Row]:
        return lambda: (_count(count), *(show(figures[f"ours/{count}"][name]) for _, name, show in columns))

    columns = [
        ("creation", "create_s", _time),
        ("CPU", "create_cpu_s", _time),
        ("requests", "create_requests", _count),
        ("memory at rest", "create_rest_mib", _memory),
        ("restart", "restart_s", _time),
        ("CPU", "restart_cpu_s", _time),
        ("requests", "restart_requests", _count),
        ("memory at rest", "restart_rest_mib", _memory),
    ]
    return _table(("resources", *(title for title, _, _ in columns)), map(row, OUR_COUNTS))


def _against_baselines(figures: dict[str, Figures]) -> str:
    def row(title: str, figure: str, base_title: str, base: str, show: Callable[[float], str]) -> Callable[[], Row]:
        def cells() -> Row:
            ours, theirs = (figures[step][name] for step, name in (figure.split(), base.split()))
            return title, show(ours), base_title, show(theirs), _round(ours / theirs)

        return cells

    rows = [
        row("creating 1,000 resources", "ours/1000 create_s", "a bare client", "bare/1000 create_s", _time),
        row("an edit's wait at start-up", "ours/10000 edit_s", "an idle run", "ours/10000 idle_run_s", _time),
        row("among 20,000 Secrets", "ours/secrets with_mib", "with none", "ours/secrets without_mib", _memory),
        row("20 waits of 1 s, `strategy: graph`", "ours/waits twenty_s", "one wait", "ours/waits one_s", _time),
        row("CPU of a `set_fact` loop of 10,000", "ours/loop 10000_cpu_s", "of 1,000", "ours/loop 1000_cpu_s", _time),
    ]
    return _table(("measure", "`understudy`", "baseline", "its figure", "ratio"), rows)


def render(figures: dict[str, Figures]) -> str:
    return "\n\n".join(table(figures) for table in (_side_by_side, _scale, _against_baselines))
