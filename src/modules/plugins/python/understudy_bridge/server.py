"""Answers requests, one at a time, until standard input closes."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable
from typing import IO

from understudy_bridge import failures, forks, library, plugins, wire
from understudy_bridge.plugins import Request


def serve(requests: IO[bytes]) -> None:
    server = Server(wire.Channel(requests))
    library.set_up()
    with contextlib.suppress(EOFError):
        while True:
            request = Request(**server.channel.receive())
            server.channel.send(_guarded(request, functools.partial(server.reply, request)))


def _guarded(request: Request, reply: Callable[[], bytes]) -> bytes:
    try:
        return reply()
    except (Exception, SystemExit) as error:
        return wire.encode(failures.describe(error, request.files))


@functools.cache
def _imports_others(file: str) -> bool:
    """Setting up the search paths loads much of Ansible, which most filters have no use for."""
    with open(file, "rb") as opened:
        source = opened.read()
    return b"ansible_collections" in source or b"module_utils" in source


class Server:
    def __init__(self, channel: wire.Channel) -> None:
        self.channel = channel
        self.search_paths = library.SearchPaths()

    def reply(self, request: Request) -> bytes:
        is_function = request.kind in plugins.LISTINGS
        if not is_function or request.collection or any(map(_imports_others, request.files)):
            self.search_paths.extend(request.collection_roots, request.module_utils)
        if is_function:
            os.chdir(request.folder)
            return wire.encode({"value": plugins.call_function(request, plugins.Variables(self.channel))})
        return self._look_up(request) if request.kind == "lookup" else self._run_module(request)

    def _look_up(self, request: Request) -> bytes:
        def reply() -> bytes:
            return wire.encode({"value": plugins.look_up(request, plugins.Variables(self.channel))})

        # Imported before the fork, so that only the first lookup pays for it.
        library.ansible("template")
        finished = forks.run(lambda: _guarded(request, reply), request.folder, request.environment)
        if not finished.result:
            raise failures.PluginError(f"Python ended with code {finished.code}")
        return finished.result

    def _run_module(self, request: Request) -> bytes:
        library.ansible("module_utils.basic")
        finished = forks.run(lambda: plugins.run_module(request), request.folder, request.environment)
        return wire.encode({"value": {"code": finished.code, "stdout": finished.stdout, "stderr": finished.stderr}})
