"""Which source files are a model's own, found without running them."""

import ast
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from reale.errors import RealeError
from reale.files import source_digest

MODEL_PACKAGES = ("reale.models.", "reale.rules.")
ENGINE_MODULES = {"reale.models.base"}  # covered by ENGINE_VERSION, like everything outside those packages


def own_code_digest(module: str) -> str:
    """A hash of a module and of all that it imports from `MODEL_PACKAGES` or, if it is a user's, its package."""
    package = module.partition(".")[0]
    families = MODEL_PACKAGES if package == "reale" else (*MODEL_PACKAGES, f"{package}.")
    files: dict[str, Path] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        if name not in files and name not in ENGINE_MODULES and (spec := _find(name)) and spec.origin:
            files[name] = Path(spec.origin)
            pending += [other for other in _imports(files[name], spec.parent or "") if other.startswith(families)]
    if not files:
        raise RealeError(f"cannot find the module '{module}'. Install its package, or add its folder to PYTHONPATH")
    return source_digest(*(files[name] for name in sorted(files)))


def _find(module: str) -> ModuleSpec | None:
    parent = module.rpartition(".")[0]
    if not parent:
        spec = find_spec(module)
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
