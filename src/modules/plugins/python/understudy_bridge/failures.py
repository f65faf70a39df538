"""An exception, told as the author of a role needs it."""

from __future__ import annotations

import sys
import traceback

from understudy_bridge import library


class PluginError(Exception):
    """A fault that the bridge itself finds."""


def describe(error: BaseException, files: list[str]) -> dict[str, object]:
    """The reply for `error`, with the innermost place in one of `files`."""
    ancestry = {base.__name__ for base in type(error).__mro__}
    reply: dict[str, object] = {
        "error": _message(error, is_meant=bool(ancestry & {"AnsibleError", "PluginError"})),
        "undefined": bool(ancestry & {"AnsibleUndefinedVariable", "UndefinedError"}),
    }
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    for file, line in places:
        if file in files:
            reply.update(file=file, line=line)
    return reply


def _message(error: BaseException, *, is_meant: bool) -> str:
    if isinstance(error, ImportError) and not library.HAS_ANSIBLE and (error.name or "").split(".")[0] == "ansible":
        return (
            f"it needs Ansible's Python library, which {sys.executable} lacks ({error}). "
            "Install ansible-core there, name another Python in ANSIBLE_PYTHON_INTERPRETER, "
            "or put a Rhai version beside the plugin"
        )
    return str(error) if is_meant else f"{type(error).__name__}: {error}"
