"""What plugins import: Ansible's library if it is installed, stand-ins for its errors if not, and collections."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import sys
import types
from typing import Any

HAS_ANSIBLE = importlib.util.find_spec("ansible") is not None


class AnsibleError(Exception):
    """Takes the arguments that Ansible's does."""

    def __init__(self, message: object = "", *_: object, **__: object) -> None:
        super().__init__(message)
        self.message = str(message)


@functools.cache
def _error_class(name: str) -> type[AnsibleError]:
    if not name.startswith("Ansible"):
        raise AttributeError(name)
    return AnsibleError if name == "AnsibleError" else type(name, (AnsibleError,), {})


def set_up() -> None:
    if HAS_ANSIBLE:
        # Importing it makes a scratch folder, by default in a home that may be read-only.
        os.environ.setdefault("ANSIBLE_LOCAL_TEMP", os.environ.get("TMPDIR") or "/tmp")
        return
    ansible, errors = types.ModuleType("ansible"), types.ModuleType("ansible.errors")
    vars(errors).update(__getattr__=_error_class, __all__=["AnsibleError", "AnsibleFilterError"])
    vars(ansible).update(__path__=[], errors=errors)
    sys.modules.update({"ansible": ansible, "ansible.errors": errors})


def ansible(name: str) -> Any:
    """A module of Ansible's library, imported only now, since it takes time and may not be there."""
    return importlib.import_module(f"ansible.{name}")


class SearchPaths:
    """Makes the project's `module_utils` and the installed collections importable."""

    def __init__(self) -> None:
        self.collection_roots: list[str] | None = None

    def extend(self, collection_roots: list[str], module_utils: list[str]) -> None:
        if not HAS_ANSIBLE:
            sys.path.extend(root for root in collection_roots if root not in sys.path)
            return
        known = ansible("module_utils").__path__
        known.extend(folder for folder in module_utils if folder not in known)
        if self.collection_roots is None:
            ansible("plugins.loader").init_plugin_loader(collection_roots)
        elif self.collection_roots != collection_roots:
            beside_playbooks = [os.path.dirname(root) for root in collection_roots]
            ansible("utils.collection_loader").AnsibleCollectionConfig.playbook_paths = beside_playbooks
        self.collection_roots = collection_roots
