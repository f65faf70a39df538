#!/usr/bin/env python3
"""Measures understudy beside ansible-operator, and prints the tables of docs/performance.md. Linux only.

All of it takes about half an hour on two cores, and needs the machine to itself.
"""

from __future__ import annotations

import argparse
import fnmatch
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import chart
import measures
import tables
from measures import Figures

RELEASE = Path(__file__).parents[1] / "target" / "release"


def plan(ours: Path, peer: Path, awx: Path | None) -> dict[str, Callable[[], Figures]]:
    steps: dict[str, Callable[[], Figures]] = {}
    for who, program, counts in (("peer", peer, tables.PEER_COUNTS), ("ours", ours, tables.OUR_COUNTS)):
        steps.update({f"{who}/{count}": partial(measures.typical, ours, program, count) for count in counts})
        steps[f"{who}/secrets"] = partial(measures.unrelated_secrets, ours, program)
        if awx:
            steps[f"{who}/awx"] = partial(measures.awx, program, awx)
    steps["bare/1000"] = partial(measures.bare_client, ours, 1000)
    steps["ours/waits"] = partial(measures.waits, ours)
    steps["ours/loop"] = partial(measures.accumulation, ours)
    return steps


def main() -> None:
    def path(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=path, help="the ansible-operator program")
    parser.add_argument("--understudy", type=path, default=RELEASE / "understudy", help="a release build")
    parser.add_argument("--awx", type=path, help="a checkout of awx-operator, for the rows that need one")
    parser.add_argument("--only", nargs="+", default=["*"], metavar="GLOB", help="steps to repeat, such as 'ours/*'")
    parser.add_argument("--figures", type=path, default=RELEASE / "figures.json", help="where all figures are kept")
    parser.add_argument("--chart", type=path, help="write the chart here, as SVG")
    arguments = parser.parse_args()

    figures: dict[str, Figures] = json.loads(arguments.figures.read_text()) if arguments.figures.exists() else {}
    arguments.figures.parent.mkdir(parents=True, exist_ok=True)
    for name, measure in plan(arguments.understudy, arguments.peer, arguments.awx).items():
        if any(fnmatch.fnmatch(name, pattern) for pattern in arguments.only):
            figures[name] = measure()
            print(name, {key: round(value, 4) for key, value in figures[name].items()}, file=sys.stderr)
            arguments.figures.write_text(json.dumps(figures, indent=1))
    print(tables.render(figures))
    if arguments.chart:
        arguments.chart.write_text(chart.render(figures))


if __name__ == "__main__":
    main()
