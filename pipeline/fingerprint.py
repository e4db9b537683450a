"""What a result depends on besides its data and parameters: the code and the machine."""

import ast
import os
import platform
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path

from pipeline.files import digest

PACKAGE = Path(__file__).parent
LIBRARIES = ("numpy", "scipy", "numba", "tensorflow", "keras", "scikit-learn", "gensim", "pyarrow")
VIEWS = "pipeline.tracking"  # it only watches, so an edit to it changes no output


def _source(module: str) -> Path:
    return PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """A module's digest, which ignores comments, docstrings and layout, and its imports."""
    imports: list[str] = []

    def walk(node: object) -> Iterator[str]:
        if isinstance(node, ast.Import):
            imports.extend(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            imports.extend([f"{node.module}", *(f"{node.module}.{a.name}" for a in node.names)])
        if isinstance(node, ast.Constant):
            yield ascii(node.value)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            return
        elif isinstance(node, ast.AST):
            yield type(node).__name__
            for name, child in ast.iter_fields(node):
                if child is not None and child != []:  # newer Pythons add empty fields
                    yield name
                    yield from walk(child)
            yield ")"
        elif isinstance(node, list):
            for child in node:
                yield from walk(child)
        else:
            yield ascii(node)

    code = digest(" ".join(walk(ast.parse(_source(module).read_bytes()))))
    return code, [
        name for name in imports if name.startswith("pipeline.") and _source(name).is_file()
    ]


def modules_of(module: str) -> list[str]:
    """`module` and all the modules of this package that it can import."""
    found, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in found and not name.startswith(VIEWS):
            found.add(name)
            waiting += _read(name)[1]
    return sorted(found)


def code_digest(module: str) -> str:
    return digest({name: _read(name)[0] for name in modules_of(module)})


def environment() -> dict[str, str]:
    """Two runs in the same environment give the same bytes."""
    from llvmlite import binding

    features = digest(binding.get_host_cpu_features().flatten())[:8]
    overrides = ("OPENBLAS_CORETYPE", "NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES")
    return {
        "processor": f"{platform.machine()} {binding.get_host_cpu_name()} (features {features})",
        "system": " ".join([platform.system(), *platform.libc_ver()]).strip(),
        "python": platform.python_version(),
        **{name: version(name) for name in LIBRARIES},
        **{name: os.environ[name] for name in overrides if name in os.environ},
    }
