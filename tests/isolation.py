"""Runs a service folder as if only its requirements.txt were installed."""

import runpy
import sys
from importlib.metadata import packages_distributions
from pathlib import Path


def alone(folder):
    """The command, which takes the options of serve.py."""
    return [sys.executable, __file__, str(folder)]


if __name__ == "__main__":
    folder = Path(sys.argv.pop(1)).resolve()
    pinned = {x.partition("==")[0] for x in (folder / "requirements.txt").read_text().split()}
    for module, names in (packages_distributions() | {"pipeline": ["rnnlab"]}).items():
        allowed = pinned & {name.lower().replace("_", "-").replace(".", "-") for name in names}
        if not allowed and module not in sys.stdlib_module_names:
            sys.modules[module] = None  # importing it now fails
    sys.path[0] = str(folder)
    runpy.run_path(str(folder / "serve.py"), run_name="__main__")
