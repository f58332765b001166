"""Writing a data set as tab-separated files."""

from pathlib import Path

import numpy as np

from reale.data.derivations import OWN_FILE
from reale.data.facts import Dataset, Facts, Vocabulary
from reale.data.rows import tab_cell
from reale.errors import RealeError
from reale.files import write_text


def tab_text(facts: Facts, vocabulary: Vocabulary) -> str:
    entities = np.array(["\t" + tab_cell(label) for label in vocabulary.entities] + [""], object)
    relations = np.array([tab_cell(label) for label in vocabulary.relations], object)
    cells = np.c_[relations[facts.relation], entities[facts.entities], np.full(len(facts), "\n", object)]
    return "".join(cells.ravel().tolist())


def save_dataset(dataset: Dataset, folder: Path) -> None:
    """Write a file for each split, and the relations' derivations. Other data there is never replaced."""
    texts = {folder / f"{name}.txt": tab_text(facts, dataset.vocabulary) for name, facts in dataset.splits.items()}
    if dataset.derivations is not None:
        texts[folder / OWN_FILE] = dataset.derivations.to_csv(lineterminator="\n")
    for path, text in texts.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise RealeError(f"{path} already holds other data. Choose another folder, or remove it")
    for path, text in texts.items():
        write_text(path, text)
