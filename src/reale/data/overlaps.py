"""Facts that a data set holds out, but also trains on."""

from reale.data.facts import Dataset, Facts
from reale.data.index import FactIndex
from reale.files import digest

# By content, so that a copy counts too: REL-ER-published, and M-FB15K. The other public data sets have no overlap.
PUBLISHED = {"1ab3a4a49c9c", "1fc88ec35fdb"}


def has_published_overlaps(dataset: Dataset) -> bool:
    """These are scored as they are, since every published figure includes them."""
    train, valid = dataset.splits.get("train"), dataset.splits.get("valid")
    return bool(train and valid and digest([len(train), sorted(dataset.vocabulary.labels_of(valid))]) in PUBLISHED)


def validation_facts(dataset: Dataset) -> Facts | None:
    """Those that are not also training facts, if any are left."""
    if not (valid := dataset.splits.get("valid")):
        return None
    is_repeated = FactIndex(dataset.splits["train"], dataset.vocabulary).contains(valid)
    if not is_repeated.any() or has_published_overlaps(dataset):
        return valid
    return valid[~is_repeated] or None
