"""Lines that are not rows of a table: facts written as sold(drew, alex, book)."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from reale.errors import RealeError

# A label is in quotes, or else has no comma or semicolon and closes each bracket that it opens.
LABEL = r""" *+("(?:[^"]|"")*+"|'(?:[^']|'')*+'|(?!")(?:[^,;()\t]|\([^,()\t]*+\))*+) *+"""
NEXT_LABEL = re.compile(rf"{LABEL}[,)]")
BRACKETED = re.compile(
    rf"\s*+(?P<relation>[^\t(),;|]++)\((?P<labels>(?>{LABEL},)*+{LABEL}\)) *+[.,;]?(?: ++(?:#|%|//).*)?\s*+"
)


def is_bracketed(sample: list[str], relation: str | None) -> bool:
    # A name with spaces and no list after it is likelier a row, such as: born ann Paris_(Texas)
    facts = [
        fact
        for fact in map(BRACKETED.fullmatch, sample)
        if fact and (" " not in fact["relation"] or ("," in fact["labels"] and not fact["relation"].endswith("_")))
    ]
    if relation is not None:  # a table may have a single column, of labels such as f(x)
        facts = [fact for fact in facts if "," in fact["labels"] or fact["relation"] == relation]
    return len(facts) * 2 >= len(sample) > 0


def bracketed_rows(path: Path, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(lines, 1):
        if fact := BRACKETED.fullmatch(line):
            yield number, list(map(_unquoted, [fact["relation"], *NEXT_LABEL.findall(fact["labels"])]))
        elif line.strip():
            raise RealeError(
                f"{path}, line {number}: not one fact such as sold(drew, alex, book), as the other lines are. "
                "Put quotes around a label that holds a comma, a semicolon or a bracket, and '# ' before a comment"
            )


def _unquoted(label: str) -> str:
    quote = label[:1]
    is_quoted = len(label) > 1 and quote in "\"'" and label.endswith(quote)
    return label[1:-1].replace(quote * 2, quote) if is_quoted else label
