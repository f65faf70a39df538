"""Values as JSON that loses nothing. What JSON lacks is `{"$": [TAG, CONTENT]}`; `wire.rs` is the other half."""

from __future__ import annotations

import base64
import json
import math
import os
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, timedelta, timezone
from typing import IO, Any

MARK = "$"
MICROSECOND = timedelta(microseconds=1)


class Channel:
    """Takes over standard input and output, so that nothing a plugin reads or prints can disturb them."""

    def __init__(self, requests: IO[bytes]) -> None:
        self.requests = requests
        self.replies = os.fdopen(os.dup(1), "wb")
        nowhere = os.open(os.devnull, os.O_RDWR)
        os.dup2(nowhere, 0)
        os.dup2(nowhere, 1)
        os.close(nowhere)

    def receive(self) -> dict[str, Any]:
        line = self.requests.readline()
        if not line:
            raise EOFError
        message: dict[str, Any] = json.loads(line, object_hook=_untagged)
        return message

    def send(self, line: bytes) -> None:
        self.replies.write(line)
        self.replies.flush()


def encode(message: Mapping[str, object]) -> bytes:
    return json.dumps(_tagged(message), separators=(",", ":")).encode() + b"\n"


def _tag(name: str, content: object) -> object:
    return {MARK: [name, content]}


def _tagged(value: object) -> object:
    if isinstance(value, str):
        return _tag("unsafe", value) if hasattr(value, "__UNSAFE__") else value
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return value if abs(value) < 2**63 else _tag("int", str(value))
    if isinstance(value, float):
        return value if math.isfinite(value) else _tag("float", str(value))
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and key != MARK for key in value):
            return {key: _tagged(item) for key, item in value.items()}
        return _tag("dict", [[_tagged(key), _tagged(item)] for key, item in value.items()])
    return _tagged_rarity(value)


def _tagged_rarity(value: object) -> object:
    if isinstance(value, (bytes, bytearray)):
        return _tag("bytes", base64.b64encode(value).decode())
    if isinstance(value, Iterable):
        items = [_tagged(item) for item in value]
        return _tag("tuple", items) if isinstance(value, tuple) else items
    if isinstance(value, datetime):
        offset = value.utcoffset()
        seconds = None if offset is None else int(offset.total_seconds())
        return _tag("datetime", [value.replace(tzinfo=None).isoformat(), seconds])
    if isinstance(value, date):
        return _tag("date", value.isoformat())
    if isinstance(value, timedelta):
        return _tag("timedelta", value // MICROSECOND)
    # What a template would have printed.
    return str(value)


def _datetime(content: list[Any]) -> datetime:
    text, offset = content
    return datetime.fromisoformat(text).replace(tzinfo=None if offset is None else timezone(timedelta(seconds=offset)))


_READERS: dict[str, Callable[[Any], object]] = {
    "float": float,
    "bytes": base64.b64decode,
    "tuple": tuple,
    "dict": dict,
    "date": date.fromisoformat,
    "datetime": _datetime,
    "timedelta": lambda count: count * MICROSECOND,
}


def _untagged(mapping: dict[str, Any]) -> object:
    if MARK not in mapping:
        return mapping
    name, content = mapping[MARK]
    return _READERS[name](content)
