"""From what a user calls DATA to a `Dataset`."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from reale.data import public, rdf
from reale.data.derivations import AUTHORS_FILE, OWN_FILE, read_derivations
from reale.data.facts import ABSENT, Dataset, Facts, Vocabulary
from reale.data.file_format import Origin
from reale.data.reading import FactTable, FileFormat, read_facts
from reale.data.rows import WORKBOOK_SUFFIXES
from reale.data.schema import Schema
from reale.errors import RealeError
from reale.files import file_digest

log = logging.getLogger(__name__)

STEMS = {"train": ["train", "training"], "valid": ["valid", "validation", "val", "dev"], "test": ["test"]}
SUFFIXES = {"", ".txt", ".tsv", ".tab", ".csv", *rdf.SUFFIXES, *WORKBOOK_SUFFIXES}


def load_dataset(
    data: str | Path, form: FileFormat | None = None, relations: Collection[str] = (), columns: Sequence[str] = ()
) -> Dataset:
    """Read a folder of splits, a public data set by name, or one file, whose facts become the split `all`.

    `relations` and `columns` are those of a run that the data goes with.
    """
    path, form = locate(data), form or FileFormat()
    if path != Path(data) and not form.locates_relation:
        form = replace(form, format=public.FILES[str(data)][0].format or None)
    files = split_files(path) if path.is_dir() else {"all": path}
    dataset = read_splits(files, lambda _, file, *known: read_facts(file, form, *known), form, relations, columns)
    origin = replace(dataset.origin, file_hashes=file_hashes(path))
    return replace(dataset, derivations=read_derivations(path) if path.is_dir() else None, origin=origin)


def read_splits(
    sources: Mapping[str, Any],
    read: Callable[..., FactTable],
    form: FileFormat,
    relations: Collection[str],
    columns: Sequence[str],
) -> Dataset:
    """`read` takes a split's name, its source, and the relations and columns that the first split showed."""
    tables = {}
    for split, source in sources.items():
        tables[split] = table = read(split, source, relations, columns)
        if len(tables) == 1:
            relations, columns = {*relations, *table.relations()}, columns or table.columns
    return replace(assemble(tables), origin=Origin(form.given(), tuple(columns)))


def locate(data: str | Path) -> Path:
    if Path(data).exists():
        return Path(data)
    if "://" in str(data):  # it may hold a password
        raise RealeError("a database holds tables, so it cannot be read as facts")
    if str(data) not in public.FILES:
        raise RealeError(f"{data} is not a file, a folder or a public data set ({', '.join(public.FILES)})")
    return public.fetch(str(data))


def file_hashes(path: Path) -> tuple[str, ...]:
    """None for a pipe, which can be read only once."""
    return tuple(file_digest(file) for file in data_files(path) if file.is_file())


def data_files(path: Path) -> list[Path]:
    """The files that `load_dataset` reads."""
    if not path.is_dir():
        return [path]
    return [*split_files(path).values(), *(path / name for name in (OWN_FILE, AUTHORS_FILE) if (path / name).exists())]


def split_files(folder: Path) -> dict[str, Path]:
    names = {file: Path(file.name.lower().removesuffix(".gz")) for file in sorted(folder.iterdir())}
    files = {}
    for split, stems in STEMS.items():
        found = [file for file, name in names.items() if name.stem in stems and name.suffix in SUFFIXES]
        if len(found) > 1:
            raise RealeError(f"{folder} has several {split} files: {', '.join(file.name for file in found)}. Keep one")
        if found:
            files[split] = found[0]
    if "train" not in files:
        raise RealeError(f"{folder} has no training file, such as train.txt or train.csv")
    return files


def assemble(tables: Mapping[str, FactTable]) -> Dataset:
    """Number the labels of all splits in sorted order, so that no number depends on where a label appears."""
    labels = sorted({label for table in tables.values() for label in table.labels})
    number = {label: index for index, label in enumerate(labels)}
    parts = []
    for table in tables.values():
        cells = np.array([*map(number.__getitem__, table.labels), ABSENT], np.int32)[table.cells]
        parts.append(Facts(cells[:, 0], cells[:, 1:]))
    facts = Facts.concatenate(parts)

    is_entity = np.zeros(len(labels) + 1, bool)
    is_entity[facts.entities] = True
    entity_number = np.r_[np.cumsum(is_entity[:-1]) - 1, ABSENT].astype(np.int32)
    name_and_arity = (facts.relation.astype(np.int64) << 8) + facts.arity
    pairs, relation, counts = np.unique(name_and_arity, return_inverse=True, return_counts=True)
    names, arities = [labels[name] for name in pairs >> 8], (pairs & 255).tolist()
    if forms := {label: roles for table in tables.values() for label, roles in (table.forms or {}).items()}:
        schema = Schema(names, [forms[name] for name in names])
    else:
        schema = Schema.positional(_distinguish(names, arities, counts), arities)
    vocabulary = Vocabulary([labels[label] for label in np.flatnonzero(is_entity[:-1])], schema)
    facts = Facts(relation.astype(np.int32), entity_number[facts.entities])
    bounds = pairwise(np.cumsum([0, *map(len, parts)]))
    return Dataset(vocabulary, {name: facts[start:end] for name, (start, end) in zip(tables, bounds, strict=True)})


def _distinguish(names: list[str], arities: list[int], counts: np.ndarray) -> list[str]:
    """A name that is used at several arities stands for several relations."""
    uses = defaultdict(list)
    for name, arity, count in zip(names, arities, counts, strict=True):
        uses[name].append(f"{name}/{arity} ({count} facts)")
    for name, forms in uses.items():
        if len(forms) > 1:
            log.warning("'%s' has several arities, so it is read as %s", name, " and ".join(forms))
    return [f"{name}/{arity}" if len(uses[name]) > 1 else name for name, arity in zip(names, arities, strict=True)]
