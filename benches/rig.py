"""A throw-away control plane, and an operator that runs against it."""

from __future__ import annotations

import base64
import contextlib
import http.client
import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

T = TypeVar("T")
Json = dict[str, Any]
NAMESPACE = "bench"
CORES = len(os.sched_getaffinity(0))


def wait_until(condition: Callable[[], object], every: float, limit: float = 3600) -> None:
    deadline = time.monotonic() + limit
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited for {limit} s")
        time.sleep(every)


class Client:
    """One connection that is kept open."""

    def __init__(self, kubeconfig: Path) -> None:
        config = json.loads(kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
        self._connection = http.client.HTTPSConnection(urlsplit(cluster["server"]).netloc, context=tls)
        self._authorization = f"Bearer {config['users'][0]['user']['token']}"

    def send(self, method: str, path: str, body: bytes | None = None) -> bytes | None:
        """The reply, or None if there is no such object."""
        media_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        self._connection.request(method, path, body, {"Authorization": self._authorization, "Content-Type": media_type})
        response = self._connection.getresponse()
        reply = response.read()
        if response.status == 404 and method == "GET":
            return None
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {reply.decode()}")
        return reply

    def call(self, method: str, path: str, body: Json | None = None) -> Any:
        return json.loads(self.send(method, path, json.dumps(body).encode() if body else None) or "null")


class Plane:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.operator_kubeconfig = folder / "operator.kubeconfig"
        self._audit_position = 0

    @classmethod
    @contextlib.contextmanager
    def start(cls, understudy: Path, *api_server_flags: str) -> Iterator[Plane]:
        with contextlib.ExitStack() as stack:
            # A copy, or it would share pages with the operator and so take over part of its memory.
            program = shutil.copy(understudy, stack.enter_context(tempfile.TemporaryDirectory()))
            command = [program, "plane", "--bare", "--", *api_server_flags]
            # It ends when its input closes.
            process = stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            )
            folder = process.stdout.readline().strip() if process.stdout else ""
            if not folder:
                raise RuntimeError("the control plane did not start")
            plane = cls(Path(folder))
            plane.admin().call("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
            yield plane

    def admin(self) -> Client:
        return Client(self.folder / "kubeconfig")

    def in_parallel(self, kubeconfig: str, work: Callable[[Client, T], object], items: list[T], lanes: int) -> None:
        def lane(share: Iterable[T]) -> None:
            client = Client(self.folder / kubeconfig)
            for item in share:
                work(client, item)

        with ThreadPoolExecutor(lanes) as pool:
            list(pool.map(lane, (items[first::lanes] for first in range(lanes))))

    def create_all(self, path: str, bodies: list[Json]) -> None:
        self.in_parallel("kubeconfig", lambda client, body: client.call("POST", path, body), bodies, 4 * CORES)

    def new_requests(self) -> list[Json]:
        """The operator's requests since the last call, without its watches."""
        with (self.folder / "audit.log").open("rb") as log:
            log.seek(self._audit_position)
            lines = [line for line in log if line.endswith(b"\n")]
        self._audit_position += sum(map(len, lines))
        return [event for event in map(json.loads, lines) if event["verb"] != "watch"]


def _free_ports() -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        return one.getsockname()[1], other.getsockname()[1]


def _after_name(stat: str) -> list[str]:
    """The fields of /proc/PID/stat from the third on."""
    return stat.rpartition(")")[2].split()


class Operator:
    """`PROGRAM run`, ours or the peer's, with all its descendants."""

    def __init__(self, process: subprocess.Popen[bytes], metrics_port: int, log: Path) -> None:
        self._process, self._metrics_port, self._log = process, metrics_port, log
        self.peak_mib = 0.0

    @classmethod
    @contextlib.contextmanager
    def start(cls, program: Path, plane: Plane, project: Path) -> Iterator[Operator]:
        probes, metrics = _free_ports()
        flags = [f"--health-probe-bind-address=127.0.0.1:{probes}", f"--metrics-bind-address=127.0.0.1:{metrics}"]
        flags += ["--watches-file=./watches.yaml", "--zap-time-encoding=epoch"]
        environment = {**os.environ, "KUBECONFIG": str(plane.operator_kubeconfig)}
        environment.update(WATCH_NAMESPACE=NAMESPACE, ANSIBLE_GATHERING="explicit")
        with tempfile.NamedTemporaryFile() as log:
            process = subprocess.Popen(
                [program, "run", *flags], cwd=project, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
            operator = cls(process, metrics, Path(log.name))
            try:
                yield operator
            finally:
                for pid in operator._family():
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
                process.wait()

    def progress(self) -> tuple[int, int]:
        """How many runs have ended, and how many are queued or under way."""
        if self._process.poll() is not None:
            raise RuntimeError(f"the operator ended: {self._log.read_text()[-2000:]}")
        try:
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._metrics_port)) as connection:
                connection.request("GET", "/metrics")
                lines = connection.getresponse().read().decode().splitlines()
        except ConnectionError:
            return 0, 0

        def total(*names: str) -> int:
            starts = tuple(name + "{" for name in names)
            return round(sum(float(line.split()[-1]) for line in lines if line.startswith(starts)))

        if total("controller_runtime_reconcile_errors_total"):
            raise RuntimeError(f"a run failed: {self._log.read_text()[-2000:]}")
        ended = total("controller_runtime_reconcile_time_seconds_count")
        return ended, total("workqueue_depth", "controller_runtime_active_workers")

    def wait_for_rest(self, runs: int) -> None:
        def is_resting() -> bool:
            self.peak_mib = max(self.peak_mib, self.memory_mib())
            ended, pending = self.progress()
            return ended >= runs and not pending

        wait_until(is_resting, every=0.25 if runs > 100 else 0.05)

    def records(self, message: str) -> list[Json]:
        """Of our own log. The peer's differs."""
        with self._log.open() as log:
            return [json.loads(line) for line in log if f'"msg":"{message}"' in line]

    def _family(self) -> list[int]:
        children: dict[int, list[int]] = {}
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                children.setdefault(int(_after_name(stat.read_text())[1]), []).append(int(stat.parent.name))
        family = [self._process.pid]
        for pid in family:
            family.extend(children.get(pid, []))
        return family

    def _read_each(self, name: str) -> Iterator[str]:
        for pid in self._family():
            with contextlib.suppress(OSError):
                yield Path(f"/proc/{pid}/{name}").read_text()

    def cpu_seconds(self) -> float:
        """User and system time, with that of the children that have ended."""
        ticks = (int(field) for stat in self._read_each("stat") for field in _after_name(stat)[11:15])
        return sum(ticks) / os.sysconf("SC_CLK_TCK")

    def memory_mib(self) -> float:
        """Proportional set size, so that what forks share counts once."""
        lines = (line for summary in self._read_each("smaps_rollup") for line in summary.splitlines())
        return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024
