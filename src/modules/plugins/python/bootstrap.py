"""Starts the helper from source that comes on standard input, so that nothing has to be written to disk."""

import json
import os
import sys
import types

PACKAGE = "understudy_bridge"

# `-c` puts the working directory first, where a project's `yaml.py` would hide the real one.
sys.path[:] = [entry for entry in sys.path if entry]
sys.modules[PACKAGE] = types.ModuleType(PACKAGE)
requests = os.fdopen(os.dup(0), "rb")
for name, source in json.loads(requests.readline()):
    module = sys.modules[f"{PACKAGE}.{name}"] = types.ModuleType(f"{PACKAGE}.{name}")
    setattr(sys.modules[PACKAGE], name, module)
    exec(compile(source, f"<{module.__name__}>", "exec"), module.__dict__)
sys.modules[f"{PACKAGE}.server"].serve(requests)
