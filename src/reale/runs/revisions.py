"""A model's revision, which stands for its code in a run's identity.

Golden tests make a built-in model declare a new one when its numbers change. A user's model has no such test, so
its revision also has a hash of its code, without comments and layout.
"""

import ast
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from reale.errors import RealeError
from reale.files import digest
from reale.registry import BUILT_IN_MODELS, model_class, model_reference

LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def revision_of(model: str) -> str:
    kind = model_class(model)
    if model in BUILT_IN_MODELS:
        return str(kind.revision)
    raised = sum(vars(ancestor).get("revision", 1) - 1 for ancestor in kind.__mro__)
    return f"{1 + raised}+{code_digest(model)}"


def code_digest(model: str) -> str:
    return digest([ast.unparse(ast.parse(file.read_bytes())) for file in own_files(model)])


def own_files(model: str) -> list[Path]:
    """A user's module and all that it imports, but for Python, reale and other installed libraries."""
    module = model_reference(model).partition(":")[0]
    package, files, pending = module.partition(".")[0], dict[str, Path](), [module]
    while pending:
        name = pending.pop()
        top = name.partition(".")[0]
        if name in files or (top != package and top in {"", "reale", *sys.stdlib_module_names}):
            continue
        spec = _find(name)
        if spec and spec.origin and (top == package or LIBRARY_FOLDERS.isdisjoint(Path(spec.origin).parts)):
            files[name] = Path(spec.origin)
            pending += [name.rpartition(".")[0], *_imports(files[name], spec.parent or "")] * (top != "reale")
    if not files:
        raise RealeError(f"cannot find the module '{module}'. Install its package, or add its folder to PYTHONPATH")
    return [files[name] for name in sorted(files)]


def _find(module: str) -> ModuleSpec | None:
    parent = module.rpartition(".")[0]
    if not parent:
        spec = getattr(sys.modules[module], "__spec__", None) if module in sys.modules else find_spec(module)
    else:
        folders = (parent_spec := _find(parent)) and parent_spec.submodule_search_locations
        spec = PathFinder.find_spec(module, list(folders)) if folders else None
    return spec if spec and (spec.origin or ".py").endswith(".py") else None


def _imports(path: Path, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(path.read_bytes(), path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from (source, *(f"{source}.{alias.name}" for alias in node.names))
