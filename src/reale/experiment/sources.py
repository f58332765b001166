"""Where each of a config's data sets comes from. Its id hashes the recipe, so it is known before the facts are."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from reale.data import public
from reale.errors import RealeError
from reale.files import digest, file_digest, write_bytes, write_text

if TYPE_CHECKING:  # the functions import what they need, since planning need not wait for pandas
    from reale.data.facts import Dataset

STATEMENTS_MARK = ".statements"  # in a folder whose files have that format
AUX_FILE = "aux.txt"  # facts that introduce new entities. They are added after training, and before the test
DATA_REVISION = 1  # it rises when the same recipe gives other facts; a golden test fails until it does


class Source(NamedTuple):
    id: str
    parameters: dict[str, Any]


def find_source(name: str, declared: Mapping[str, Any], waiting: tuple[str, ...] = ()) -> Source:
    parameters = dict(declared.get(name, {}))
    content: Any = None
    if name in waiting:
        raise RealeError(f"data set '{name}' is shaped like itself")
    if "path" in parameters:
        content = _content_hash(name, Path(parameters["path"]).expanduser())
    elif "like" in parameters:
        content = find_source(parameters["like"], declared, (*waiting, name)).id
    elif name in public.FILES and name not in declared:
        parameters, content = {"public": True}, [pinned.checksum for pinned in public.FILES[name]]
    elif name not in declared:
        known = ", ".join([*public.FILES, *declared])
        raise RealeError(f"unknown data set '{name}'. Add it under 'data', or choose from {known}")
    recipe = {key: value for key, value in parameters.items() if key != "path"}
    return Source(digest([recipe, content, DATA_REVISION]), parameters)


def _content_hash(name: str, path: Path) -> Any:
    from reale.data.loading import data_files

    if not path.exists():
        raise RealeError(f"the path of data set '{name}' does not exist: {path}")
    return {file.name: file_digest(file) for file in data_files(path)}


def make_data(name: str, parameters: Mapping[str, Any], folder: Path, like: "Dataset | None") -> "Dataset":
    """Fetch, read or generate a data set, and save it. It is returned as every job will read it."""
    from reale.algebra.generator import synthesize
    from reale.data.inputs import read
    from reale.data.saving import save_dataset
    from reale.data.split import training_data

    options: Any = dict(parameters)
    if "public" in options:
        dataset = read(public.fetch(name), format=public.FILES[name][0].format or None)
        if any(pinned.file == AUX_FILE for pinned in public.FILES[name]):
            write_bytes(folder / AUX_FILE, (public.fetch(name) / AUX_FILE).read_bytes())
    elif "path" in options:
        path, seed = Path(options.pop("path")).expanduser(), options.pop("seed", 0)
        dataset = training_data(read(path, **options), seed)
        if len(dataset.splits) < 3:
            raise RealeError(f"{path} needs train, valid and test files to be benchmarked")
    else:
        relations = [(arity, float(probability)) for arity, probability in options.get("relations", [])]
        dataset = synthesize(**options | {"relations": relations, "like": like})
    save_dataset(dataset, folder)
    if dataset.vocabulary.schema.has_statements:
        write_text(folder / STATEMENTS_MARK, "")
    return load_data(folder)


def load_data(folder: Path) -> "Dataset":
    from reale.data.loading import load_dataset
    from reale.data.reading import EXACT_TABS

    of_statements = replace(EXACT_TABS, format="statements", relation_column=None)
    return load_dataset(folder, of_statements if (folder / STATEMENTS_MARK).exists() else EXACT_TABS)
