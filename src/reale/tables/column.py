"""A column keeps its cells as they were written, and knows which spellings are the same value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from reale.data.facts import ABSENT, first_rows
from reale.tables.spelling import numbers_of, seconds_of

KINDS = CATEGORY, NUMBER, DATE, TEXT, BINARY = "category", "number", "date", "text", "binary"


class Style(NamedTuple):
    kind: str = CATEGORY
    decimal: str = "."
    day_first: bool = False
    markers: Sequence[str] = ()  # what stands for an empty cell, such as NA


class Values(NamedTuple):
    """A column's distinct values, in order of first appearance, so that further rows change no value's code."""

    of_spelling: np.ndarray
    labels: pd.Series
    numbers: np.ndarray  # seconds, for a date; NaN for a value that has no place in an order

    def codes_of(self, other: Values) -> np.ndarray:
        """For each of the other's values its code here, or ABSENT; and then ABSENT, which so maps to itself."""
        ordered = np.flatnonzero(~np.isnan(self.numbers))
        codes = np.r_[ordered, ABSENT][pd.Index(self.numbers[ordered]).get_indexer(other.numbers)]
        rest = np.flatnonzero((codes == ABSENT) & (np.isnan(other.numbers) | (not len(ordered))))
        if len(rest):
            codes[rest] = pd.Index(self.labels).get_indexer(other.labels.iloc[rest])
        return np.r_[codes, ABSENT]


@dataclass(frozen=True)
class Column:
    name: str
    texts: pd.Series  # the distinct spellings
    spelling: np.ndarray  # each row's
    style: Style

    @classmethod
    def of(cls, name: str, cells: pd.Series, style: Style) -> Column:
        spelling, texts = pd.factorize(cells.astype("str").fillna(""))
        return cls(name, pd.Series(texts, dtype="str"), spelling.astype(np.int32), style)

    @property
    def is_usable(self) -> bool:
        return self.style.kind not in (TEXT, BINARY)

    @cached_property
    def clean_texts(self) -> pd.Series:
        """Missing, for those that leave a cell empty."""
        texts = self.texts.str.strip()
        if not texts.str.isascii().all():
            texts = texts.str.normalize("NFC")
        return texts.mask(texts.isin(["", *self.style.markers]))

    @cached_property
    def values(self) -> Values:
        texts, numbers = self.clean_texts, np.full(len(self.texts), np.nan)
        if self.style.kind == NUMBER:
            numbers = numbers_of(texts, self.style.decimal)
        elif self.style.kind == DATE:
            numbers = seconds_of(texts, self.style.day_first)
        by_number, by_text = pd.factorize(numbers)[0], pd.factorize(texts.where(np.isnan(numbers)))[0]
        filled, codes = np.flatnonzero(texts.notna()), np.full(len(texts), ABSENT, np.int32)
        codes[filled] = pd.factorize(np.where(by_number >= 0, by_number, len(texts) + by_text)[filled])[0]
        first = filled[first_rows(codes[filled])]
        return Values(codes, texts.iloc[first].reset_index(drop=True), numbers[first])

    @cached_property
    def codes(self) -> np.ndarray:
        """Each row's value, or ABSENT."""
        return self.values.of_spelling[self.spelling]

    @property
    def is_unique(self) -> bool:
        """Whether every row has a value of its own."""
        return len(self.values.labels) == len(self.spelling)

    def cells(self, rows: np.ndarray | slice = slice(None)) -> pd.Series:
        return self.texts.iloc[self.spelling[rows]].reset_index(drop=True)

    def labels(self, codes: np.ndarray) -> np.ndarray:
        """An empty text for ABSENT."""
        return self.values.labels.reindex(codes).fillna("").to_numpy(object)

    def extended(self, cells: pd.Series) -> Column:
        return Column.of(self.name, pd.concat([self.cells(), cells.astype("str")]), self.style)

    def filled(self, rows: np.ndarray, codes: np.ndarray) -> Column:
        spelling, is_value = self.spelling.copy(), np.flatnonzero(self.values.of_spelling != ABSENT)
        spelling[rows] = is_value[first_rows(self.values.of_spelling[is_value])][codes]
        return replace(self, spelling=spelling)

    def typed(self) -> pd.Series:
        """Numbers and dates as such, unless some cell is neither."""
        numbers = pd.Series(np.r_[self.values.numbers, np.nan][self.codes])
        if self.style.kind not in (NUMBER, DATE) or np.isnan(self.values.numbers).any():
            return self.cells().mask(self.codes == ABSENT)
        return pd.to_datetime(numbers, unit="s").dt.round("us") if self.style.kind == DATE else numbers.convert_dtypes()
