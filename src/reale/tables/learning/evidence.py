"""Sources of evidence. Each casts votes on a row's value."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reale.data.facts import ABSENT, row_ids
from reale.tables.learning.target import Target

PROPOSED = 4  # by one group


class Source(NamedTuple):
    kind: str
    names: Sequence[str]  # of attributes


class Votes(NamedTuple):
    values: np.ndarray  # [rows, voters], and ABSENT for a voter that is missing
    weights: np.ndarray


class Evidence:
    def __init__(self, target: Target, names: Sequence[str]) -> None:
        self.target, self.attributes = target, [target.attributes[name] for name in names]

    def proposals(self, rows: np.ndarray) -> Votes:
        """The values that it favours, each with about its share of the votes."""
        raise NotImplementedError

    def tally(self, rows: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The votes for each candidate [rows, places], and all the votes [rows]."""
        values, weights = self.proposals(rows)
        votes = np.zeros(candidates.shape, np.float32)
        for voter in range(values.shape[1]):
            votes += (candidates == values[:, voter, None]) * weights[:, voter, None]
        return votes, weights.sum(1)

    def rule(self) -> str:
        raise NotImplementedError

    def reason(self, row: int, value: int) -> str:
        raise NotImplementedError


class Group(Evidence):
    """The other rows that have the same value of one attribute, or of two."""

    def __init__(self, target: Target, names: Sequence[str]) -> None:
        super().__init__(target, names)
        codes = [attribute.codes for attribute in self.attributes]
        self.group = np.where(np.min(codes, axis=0) == ABSENT, ABSENT, row_ids(codes))
        voters = target.known[self.group[target.known] != ABSENT]
        self.sizes = np.bincount(self.group[voters], minlength=len(self.group) + 1)
        pairs, counts = np.unique(self.group[voters] * target.size + target.codes[voters], return_counts=True)
        self.pairs, self.counts = np.r_[pairs, np.iinfo(np.int64).max], np.r_[counts, 0]

    def tally(self, rows: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        group, own = self.group[rows], self.target.codes[rows]
        wanted = group[:, None] * self.target.size + candidates
        places = np.searchsorted(self.pairs, wanted)
        is_counted = (self.pairs[places] == wanted) & (candidates != ABSENT)
        votes = np.where(is_counted, self.counts[places] - (candidates == own[:, None]), 0)
        return votes.astype(np.float32), self.sizes[group] - ((own != ABSENT) & (group != ABSENT))

    @cached_property
    def by_count(self) -> np.ndarray:
        return self.pairs[np.lexsort((-self.counts, self.pairs // self.target.size))]

    def proposals(self, rows: np.ndarray) -> Votes:
        size, group = self.target.size, self.group[rows, None]
        # One more than is needed, since without the row itself another may lead.
        places = np.searchsorted(self.pairs, group * size) + np.arange(PROPOSED + 1)
        owner, values = np.divmod(self.by_count[places.clip(max=len(self.pairs) - 1)], size)
        votes, total = self.tally(rows, values := np.where(owner == group, values, ABSENT))
        best = np.lexsort((values, -votes))[:, :PROPOSED]
        return Votes(np.take_along_axis(values, best, 1), np.take_along_axis(votes, best, 1) / (total[:, None] + 1))

    def rule(self) -> str:
        names = (attribute.name.removeprefix("the ") for attribute in self.attributes)
        return f"the other rows with the same {' and '.join(names)}"

    def reason(self, row: int, value: int) -> str:
        votes, total = (int(counts.item()) for counts in self.tally(np.array([row]), np.array([[value]])))
        shared = " and ".join(
            f"{own.name} {own.shown(self.target.database, own.codes[row])}" for own in self.attributes
        )
        share = "the one other row" if total == 1 else f"{votes} of the {total} other rows"
        share = f"the other {total} rows" if votes == total > 1 else share
        return (
            f"{share} of {self.target.table.name} with {shared} {'has' if votes == 1 else 'have'} {_said(self, value)}"
        )


class Neighbours(Evidence):
    """The rows next to this one, in the order of a number or a date. One that is far away counts for little."""

    reach = 1  # on each side

    def __init__(self, target: Target, names: Sequence[str]) -> None:
        super().__init__(target, names)
        self.numbers = self.attributes[0].numbers()
        voters = np.random.default_rng(0).permutation(target.known)  # ties must not follow the order of the file
        voters = voters[~np.isnan(self.numbers[voters])]
        self.voters = voters[np.argsort(self.numbers[voters], kind="stable")]
        self.sorted, self.places = self.numbers[self.voters], np.full(len(self.numbers), ABSENT)
        self.places[self.voters] = np.arange(len(voters))
        steps = np.diff(self.sorted)
        self.usual_distance = 4 * self.reach * (np.median(steps[steps > 0]) if steps.any() else 1)

    def proposals(self, rows: np.ndarray) -> Votes:
        number, own, steps = self.numbers[rows], self.places[rows], np.arange(self.reach)
        start = np.where(own == ABSENT, np.searchsorted(self.sorted, number), own)[:, None]
        places = np.c_[start - 1 - steps, start + (own != ABSENT)[:, None] + steps]
        exists = (places >= 0) & (places < len(self.voters)) & ~np.isnan(number)[:, None]
        voters = np.r_[self.voters, 0][np.where(exists, places, -1)]
        weights = 1 / (1 + np.abs(self.numbers[voters] - number[:, None]) / self.usual_distance)
        return Votes(np.where(exists, self.target.codes[voters], ABSENT), np.where(exists, weights, 0))

    def rule(self) -> str:
        return f"the {2 * self.reach} rows nearest in {self.attributes[0].name}"

    def reason(self, row: int, value: int) -> str:
        values = self.proposals(np.array([row])).values
        votes, total = int((values == value).sum()), int((values != ABSENT).sum())
        nearest = f"of {self.target.table.name} nearest in {self.attributes[0].name}"
        return f"{votes} of the {total} rows {nearest} {'has' if votes == 1 else 'have'} {_said(self, value)}"


class Surroundings(Neighbours):
    reach = 8


class Echo(Evidence):
    """An attribute that often has the very value that is wanted, as a customer's city does for an invoice's."""

    @cached_property
    def translation(self) -> np.ndarray:
        return self.target.own.column.values.codes_of(self.attributes[0].column.values)

    def proposals(self, rows: np.ndarray) -> Votes:
        codes = self.attributes[0].codes[rows, None]
        return Votes(self.translation[codes], (codes != ABSENT).astype(float))

    def rule(self) -> str:
        return f"the value of {self.attributes[0].name}"

    def reason(self, row: int, value: int) -> str:
        return f"{self.attributes[0].name} is {self.target.shown(value)} too"


KINDS = {"group": Group, "neighbours": Neighbours, "surroundings": Surroundings, "echo": Echo}


def _said(evidence: Evidence, value: int) -> str:
    return f"{evidence.target.own.name} {evidence.target.shown(value)}"


def evidence_from(target: Target, source: Source) -> Evidence:
    return KINDS[source.kind](target, source.names)


def single_sources(target: Target) -> Iterator[Source]:
    for name, attribute in target.attributes.items():
        if not attribute.is_key:
            yield Source("group", (name,))
        if attribute.is_a_quantity:
            yield from (Source(kind, (name,)) for kind in ("neighbours", "surroundings"))
        if attribute.column.style.kind == target.own.column.style.kind:
            yield Source("echo", (name,))
