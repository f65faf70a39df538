"""Each measure starts what it needs, and returns its figures by name."""

from __future__ import annotations

import base64
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import sites
from rig import CORES, NAMESPACE, Operator, Plane, wait_until

Figures = dict[str, float]
REPAIRS = 5
EDITS = 9
ROUNDS = 5
SECRETS = 20_000
CONFORMANCE = Path(os.environ.get("CONFORMANCE") or Path(__file__).parents[2] / "shared" / "conformance")


def typical(understudy: Path, program: Path, count: int) -> Figures:
    """First creation, then a restart, then the repair of deleted children."""
    with Plane.start(understudy) as plane:
        sites.create(plane, count)
        figures = {}
        for phase in ("create", "restart"):
            began = time.monotonic()
            with Operator.start(program, plane, sites.PROJECT) as operator:
                operator.wait_for_rest(count)
                figures[f"{phase}_s"], figures[f"{phase}_cpu_s"] = time.monotonic() - began, operator.cpu_seconds()
                figures[f"{phase}_requests"] = len(plane.new_requests())
                figures[f"{phase}_peak_mib"], figures[f"{phase}_rest_mib"] = operator.peak_mib, operator.memory_mib()
                sites.verify(plane, count)
                if phase == "restart":
                    figures["repair_s"] = median(_repair(plane, operator, turn % count) for turn in range(REPAIRS))
        if program == understudy and count >= 10_000:
            figures.update(_edits_during_start_up(understudy, plane, count))
        return figures


def _repair(plane: Plane, operator: Operator, number: int) -> float:
    admin, path = plane.admin(), f"{sites.CORE}/configmaps/{sites.name(number)}"
    time.sleep(0.5)
    operator.wait_for_rest(1)
    admin.send("DELETE", path)
    deleted = time.monotonic()
    wait_until(lambda: admin.send("GET", path), every=0.002)
    return time.monotonic() - deleted


def _edits_during_start_up(understudy: Path, plane: Plane, count: int) -> Figures:
    """From sending an edit of one of the last resources in line, to the start of its run."""
    admin, sent = plane.admin(), {}
    with Operator.start(understudy, plane, sites.PROJECT) as operator:
        wait_until(lambda: operator.progress()[0], every=0.05)
        for name in map(sites.name, range(count - EDITS, count)):
            sent[name] = time.time()
            admin.call("PATCH", f"{sites.SITES}/{name}", {"spec": {"size": 3}})
            time.sleep(0.25)
        still_to_run = count - operator.progress()[0]
        operator.wait_for_rest(count)
        started = {run["name"]: run["ts"] for run in reversed(operator.records("Run started"))}
        idle = median(run["duration_ms"] / 1000 for run in operator.records("Run finished"))
    delays = [started[name] - when for name, when in sent.items()]
    return {"edit_s": median(delays), "slowest_edit_s": max(delays), "still_to_run": still_to_run, "idle_run_s": idle}


def bare_client(understudy: Path, count: int) -> Figures:
    """The operator's writes alone, with as many resources under way as it has workers."""
    writes = sites.record_writes(understudy)
    with Plane.start(understudy) as plane:
        sites.create(plane, count)
        seconds = sites.replay(plane, writes, CORES)
        sites.verify(plane, count)
    return {"create_s": seconds, "writes": len(writes)}


def unrelated_secrets(understudy: Path, program: Path) -> Figures:
    """The memory of an operator with one resource, before and after its namespace fills with Secrets."""

    def at_rest() -> tuple[float, float]:
        with Operator.start(program, plane, sites.PROJECT) as operator:
            operator.wait_for_rest(1)
            # The list may go on after the run has ended. It is over when the operator stops using the processor.
            used = -1.0
            while used != (used := operator.cpu_seconds()):
                operator.wait_for_rest(1)
                time.sleep(1)
            return operator.memory_mib(), operator.peak_mib

    with Plane.start(understudy) as plane:
        sites.create(plane, 1)
        at_rest()
        without, _ = at_rest()
        data = {"value": base64.b64encode(os.urandom(4096)).decode()}
        secrets = [{"metadata": {"name": f"other-{number}"}, "data": data} for number in range(SECRETS)]
        plane.create_all(f"/api/v1/namespaces/{NAMESPACE}/secrets", secrets)
        crowded, peak = at_rest()
    return {"without_mib": without, "with_mib": crowded, "peak_mib": peak}


def _play(command: list[str], playbook: Path, *flags: str) -> tuple[float, float]:
    """Seconds of wall and of processor time."""

    def processor_time() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    began, used = time.monotonic(), processor_time()
    subprocess.run([*command, playbook, *flags], check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    return time.monotonic() - began, processor_time() - used


def waits(understudy: Path) -> Figures:
    def seconds(count: int) -> float:
        tasks = [{"name": f"Wait {number}", "wait_for": {"timeout": 1}} for number in range(count)]
        with tempfile.NamedTemporaryFile("w", suffix=".yml") as file:
            play = {"hosts": "localhost", "gather_facts": False, "strategy": "graph", "tasks": tasks}
            print(json.dumps([play]), file=file, flush=True)
            return _play([str(understudy), "play"], Path(file.name))[0]

    return {"one_s": seconds(1), "twenty_s": seconds(20)}


def accumulation(understudy: Path) -> Figures:
    playbook = Path(__file__).parent / "accumulate.yml"

    def cpu_seconds(count: int) -> float:
        return median(_play([str(understudy), "play"], playbook, "-e", f"count={count}")[1] for _ in range(ROUNDS))

    return {f"{count}_cpu_s": cpu_seconds(count) for count in (1, 1000, 10_000)}


def awx(program: Path, checkout: Path) -> Figures:
    """The conformance suite's rehearsal, which also compares every object with the peer's."""
    suite = CONFORMANCE / "operator"
    command = [sys.executable, str(suite / "rehearse"), str(suite / "rehearsals" / "awx.json"), str(checkout)]
    output = subprocess.run([*command, "--", program], check=True, stdout=subprocess.PIPE, text=True).stdout
    return dict(json.loads(output.splitlines()[0]))
