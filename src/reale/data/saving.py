"""Writing a data set as tab-separated files."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from reale.data.derivations import OWN_FILE
from reale.data.facts import Dataset, Facts, Vocabulary
from reale.data.rows import tab_cell
from reale.files import write_new_files


def tab_text(facts: Facts, vocabulary: Vocabulary) -> str:
    if vocabulary.schema.has_statements:
        return "".join("\t".join(map(tab_cell, cells)) + "\n" for cells in _statements(facts, vocabulary))
    entities = np.array(["\t" + tab_cell(label) for label in vocabulary.entities] + [""], object)
    relations = np.array([tab_cell(label) for label in vocabulary.relations], object)
    cells = np.c_[relations[facts.relation], entities[facts.entities], np.full(len(facts), "\n", object)]
    return "".join(cells.ravel().tolist())


def _statements(facts: Facts, vocabulary: Vocabulary) -> Iterator[list[str]]:
    schema = vocabulary.schema
    for form, (_, subject, target, *values) in zip(facts.relation, vocabulary.labels_of(facts), strict=True):
        pairs = zip((role.name for role in schema.roles[form][2:]), values, strict=True)
        yield [subject, schema.names[form], target, *chain.from_iterable(pairs)]


def save_dataset(dataset: Dataset, folder: Path) -> None:
    """Write a file for each split, and the relations' derivations. Other data there is never replaced."""
    texts = {folder / f"{name}.txt": tab_text(facts, dataset.vocabulary) for name, facts in dataset.splits.items()}
    if dataset.derivations is not None:
        texts[folder / OWN_FILE] = dataset.derivations.to_csv(lineterminator="\n")
    write_new_files(texts)
