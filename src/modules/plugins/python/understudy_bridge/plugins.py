"""Loading and calling each kind of plugin."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import io
import os
import runpy
import sys
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from understudy_bridge import library, wire
from understudy_bridge.failures import PluginError

LISTINGS = {"filter": ("FilterModule", "filters"), "test": ("TestModule", "tests")}


@dataclass
class Request:
    kind: str
    name: str
    collection: str | None
    files: list[str]
    folder: str
    collection_roots: list[str]
    module_utils: list[str]
    args: list[Any] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    # A module's arguments, as JSON.
    input: str = ""


class Variables(MutableMapping[str, Any]):
    """The calling task's variables, each fetched when it is first read. Changes stay here."""

    def __init__(self, channel: wire.Channel) -> None:
        self._channel = channel
        self._known: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._known:
            answer = self._ask(str(name))
            if "value" not in answer:
                raise KeyError(name)
            self._known[name] = _as_data(answer["value"])
        return self._known[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._known[name] = value

    def __delitem__(self, name: str) -> None:
        del self._known[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in dict.fromkeys([*self._ask(None)["value"], *self._known]) if name in self)

    def __len__(self) -> int:
        return len({*self._ask(None)["value"], *self._known})

    def __deepcopy__(self, _memo: object) -> MutableMapping[str, Any]:
        return self.copy()

    def copy(self) -> MutableMapping[str, Any]:
        return ChainMap({}, self)

    def _ask(self, name: str | None) -> dict[str, Any]:
        """For one variable, or for the names of all."""
        self._channel.send(wire.encode({"ask": name}))
        return self._channel.receive()


def _as_data(value: Any) -> Any:
    """Everything that we pass is rendered already, so Ansible's templar must not render it again."""
    return library.ansible("utils.unsafe_proxy").wrap_var(value) if library.HAS_ANSIBLE else value


def call_function(request: Request, variables: Variables) -> object:
    """Calls a filter or a test."""
    for file in request.files:
        function = _functions(request.kind, file, request.collection).get(request.name)
        if function is not None:
            return function(*_jinja_argument(function, variables), *request.args, **request.options)
    raise PluginError(f"there is no {request.kind} of that name in {', '.join(request.files)}")


@functools.cache
def _functions(kind: str, file: str, collection: str | None) -> Mapping[str, Callable[..., object]]:
    class_name, method = LISTINGS[kind]
    module = importlib.import_module(_import_name(file, collection)) if collection else _load_file(file)
    return dict(getattr(getattr(module, class_name)(), method)())


def _import_name(file: str, collection: str) -> str:
    parts = os.path.splitext(file)[0].split("/")
    inside = parts[len(parts) - parts[::-1].index("ansible_collections") + 2 :]
    return ".".join(["ansible_collections", collection, *inside])


def _load_file(file: str) -> ModuleType:
    stem = os.path.splitext(os.path.basename(file))[0]
    spec = importlib.util.spec_from_file_location(f"plugin_{len(sys.modules)}_{stem}", file)
    if spec is None or spec.loader is None:
        raise PluginError(f"{file} is not Python")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _jinja_argument(function: object, variables: Variables) -> list[object]:
    """What `pass_context`, `pass_eval_context` or `pass_environment` asks for."""
    wanted = getattr(getattr(function, "jinja_pass_arg", None), "name", None)
    if wanted is None:
        return []
    environment = _jinja_environment()
    context = environment.context_class(environment, variables, None, {})
    return [{"context": context, "eval_context": context.eval_ctx, "environment": environment}[wanted]]


@functools.cache
def _jinja_environment() -> Any:
    if library.HAS_ANSIBLE:
        return library.ansible("template").Templar(library.ansible("parsing.dataloader").DataLoader()).environment
    return importlib.import_module("jinja2").Environment()


def look_up(request: Request, variables: Variables) -> object:
    """Ansible's own loader makes the lookup, because only then do the options in its documentation work."""
    lookups, file = library.ansible("plugins.loader").lookup_loader, request.files[0]
    name = request.name
    if request.collection:
        name = _import_name(file, request.collection).replace("ansible_collections.", "").replace(".plugins.lookup", "")
    else:
        lookups.add_directory(os.path.dirname(file))
    files = library.ansible("parsing.dataloader").DataLoader()
    files.set_basedir(request.folder)
    lookup = lookups.get(name, loader=files, templar=library.ansible("template").Templar(files, variables))
    if lookup is None:
        raise PluginError(f"{file} has no class LookupModule")
    return lookup.run(_as_data(request.args), variables=variables, **_as_data(request.options))


def run_module(request: Request) -> bytes:
    """Runs a module as its own program would, reading its arguments from standard input and printing its result."""
    file = request.files[0]
    sys.argv = [file]
    sys.stdin = io.TextIOWrapper(io.BytesIO(request.input.encode()))
    if request.collection:
        runpy.run_module(_import_name(file, request.collection), run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(file, run_name="__main__")
    return b""
