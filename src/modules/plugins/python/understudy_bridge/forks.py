"""Runs a lookup or a module in a copy of the helper.

The copy starts with Ansible's library already imported. Whatever it then does to its variables, its folder or its
imports ends with it, so one run's kubeconfig never reaches another.
"""

from __future__ import annotations

import atexit
import os
import sys
import traceback
from collections.abc import Callable
from typing import IO, NamedTuple, NoReturn


class Finished(NamedTuple):
    code: int
    stdout: str
    stderr: str
    result: bytes


def run(work: Callable[[], bytes], folder: str, environment: dict[str, str]) -> Finished:
    # Not at the top, since a helper that only serves filters would carry it for nothing.
    import tempfile

    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr, tempfile.TemporaryFile() as result:
        sys.stdout.flush()
        child = os.fork()
        if child == 0:
            os.dup2(stdout.fileno(), 1)
            os.dup2(stderr.fileno(), 2)
            _be_child(work, folder, environment, result)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return Finished(
            code, _read(stdout).decode(errors="replace"), _read(stderr).decode(errors="replace"), _read(result)
        )


def _be_child(work: Callable[[], bytes], folder: str, environment: dict[str, str], result: IO[bytes]) -> NoReturn:
    code = 1
    try:
        # Exit handlers so far are the helper's; those that follow are the module's, and remove its scratch files.
        atexit._clear()
        code = _attempt(work, folder, environment, result)
        atexit._run_exitfuncs()
        for stream in (result, sys.stdout, sys.stderr):
            stream.flush()
    finally:
        os._exit(code)


def _attempt(work: Callable[[], bytes], folder: str, environment: dict[str, str], result: IO[bytes]) -> int:
    try:
        os.chdir(folder)
        os.environ.update(environment)
        result.write(work())
    except SystemExit as ending:
        if ending.code is None or isinstance(ending.code, int):
            return ending.code or 0
        sys.stderr.write(f"{ending.code}\n")
        return 1
    except Exception:
        traceback.print_exc()
        return 1
    return 0


def _read(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()
