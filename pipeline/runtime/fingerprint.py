"""What a result depends on besides its data and parameters: code, libraries and the machine."""

import ast
import os
import platform
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.files import digest
from pipeline.runtime import numerics

PACKAGE = Path(__file__).parents[1]
# The distributions whose version can change a result, by the name under which they are imported.
LIBRARIES = {
    "dateutil": ["python-dateutil"],
    "keras": ["keras", "tensorflow"],  # its backend
    "matplotlib": ["matplotlib"],
    "numba": ["numba", "llvmlite"],
    "numpy": ["numpy"],
    "onnxruntime": ["onnxruntime"],
    "openpyxl": ["openpyxl"],
    "pandas": ["pandas"],
    "pyarrow": ["pyarrow"],
    "regex": ["regex"],
    "scipy": ["scipy"],
    "sklearn": ["scikit-learn", "scipy"],
    "tokenizers": ["tokenizers"],
}
# These watch, check or schedule the work. No edit to them changes what a stage computes.
BYSTANDERS = (
    "pipeline.classify.models.table",
    "pipeline.runtime.cores",
    "pipeline.errors",
    "pipeline.runtime.fingerprint",
    "pipeline.params",
    "pipeline.study.costs",
    "pipeline.study.dvc",
    "pipeline.study.seeds",
    "pipeline.study.workers",
    "pipeline.tracking",
)


class _Module(NamedTuple):
    code: str  # a digest that ignores comments, docstrings, layout and the wording of messages
    imports: list[str]


def source(module: str) -> Path:
    path = PACKAGE.joinpath(*module.split(".")[1:])
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def _spell(node: object, words: list[str]) -> None:
    """Append the words that stand for a syntax tree."""
    match node:
        case list():
            for child in node:
                _spell(child, words)
        case ast.Constant():
            words.append(ascii(node.value))
        case ast.Expr(ast.Constant() | ast.Call(ast.Name("print"))):
            return
        case ast.Raise(ast.Call(kind)):
            words.append("Raise")
            _spell(kind, words)
        case ast.AST():
            words.append(type(node).__name__)
            for name in node._fields:
                child = getattr(node, name, None)
                if child is not None and child != []:  # newer Pythons add empty fields
                    words.append(name)
                    _spell(child, words)
            words.append(")")
        case _:
            words.append(ascii(node))


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.iter_child_nodes(tree):
        match node:
            case ast.Import():
                yield from (alias.name for alias in node.names)
            case ast.ImportFrom():
                origin = resolve_name("." * node.level + (node.module or ""), package)
                yield from (origin, *(f"{origin}.{alias.name}" for alias in node.names))
            case ast.If(ast.Name("TYPE_CHECKING")) | ast.expr():
                continue
            case _:
                yield from _imports(node, package)


@cache
def _is_module(name: str) -> bool:
    return source(name).is_file()


@cache
def _read(module: str) -> _Module:
    path = source(module)
    parent = module.rpartition(".")[0]
    tree = ast.parse(path.read_bytes())
    if not parent:  # the root's one function is for users, and no stage calls it
        tree.body = [node for node in tree.body if not isinstance(node, ast.FunctionDef)]
    imports = _imports(tree, module if path.name == "__init__.py" else parent)
    words: list[str] = []
    _spell(tree, words)
    return _Module(digest(" ".join(words)), [parent, *imports])


def modules_of(*roots: str, skip: Iterable[str] = BYSTANDERS) -> list[str]:
    """The roots, and all the modules and packages of ours that they can import."""
    skipped = tuple(f"{name}." for name in skip)
    found: set[str] = set()
    waiting = list(roots)
    while waiting:
        name = waiting.pop()
        wanted = name.partition(".")[0] == PACKAGE.name and not f"{name}.".startswith(skipped)
        if wanted and name not in found and _is_module(name):
            found.add(name)
            waiting += _read(name).imports
    return sorted(found)


def versions(imported: Iterable[str]) -> dict[str, str]:
    """Of the installed libraries among these imports that shape results."""
    tops = {name.partition(".")[0] for name in imported}
    names = sorted({name for top in tops for name in LIBRARIES.get(top, ())})
    return {name: found for name in names if (found := _version(name))}


@cache
def _version(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:  # an extra
        return None


def code_of(*roots: str, skip: Iterable[str] = BYSTANDERS) -> dict[str, Any]:
    """The code that the roots can run: a digest of ours, and the versions of its libraries."""
    modules = {name: _read(name) for name in modules_of(*roots, skip=skip)}
    return {
        "code": digest({name: module.code for name, module in modules.items()}),
        "libraries": versions(name for module in modules.values() for name in module.imports),
    }


def code_digest(*roots: str, skip: Iterable[str] = BYSTANDERS) -> str:
    return digest(code_of(*roots, skip=skip))


def environment(portable: bool = True) -> dict[str, str]:
    """Two runs of a stage in the same environment give the same bytes.

    For `portable` work, which is that of `numerics.ENGINES`, a whole class of processors is one.
    """
    from llvmlite import binding

    features = digest(binding.get_host_cpu_features().flatten())[:8]
    processor = f"{platform.machine()} {binding.get_host_cpu_name()} (features {features})"
    overrides = ["NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_ENABLE_AVX", "ONEDNN_MAX_CPU_ISA"]
    if portable and numerics.is_portable():
        processor, overrides = numerics.PROCESSORS, []
    elif not numerics.can_pin():
        overrides += numerics.PINS
    return {
        "processor": processor,
        "system": " ".join([platform.system(), *platform.libc_ver()]).strip(),
        "python": platform.python_version(),
        **versions(LIBRARIES.keys() - {"dateutil", "matplotlib", "openpyxl", "pandas"}),
        **{name: os.environ[name] for name in overrides if name in os.environ},
    }
