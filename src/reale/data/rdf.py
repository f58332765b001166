"""RDF as binary facts. An IRI's label is its address, and a literal's is its text."""

import gzip
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from reale.errors import RealeError

SUFFIXES = {".nt": "nt", ".nq": "nq", ".ttl": "ttl", ".n3": "n3", ".trig": "trig", ".rdf": "rdf", ".owl": "rdf"}
RDF_LINE = re.compile(r"\s*(?:(?:<\S*>|_:\S+)\s+<\S*>\s+\S.*[\s>\"]\.(?:\s|$)|(?i:@?prefix\s+\S*:|@base)\s+<)")
RANDOM_NAME = re.compile(r"[0-9a-f]{24,32}")  # what the parser calls a blank node that the file leaves unnamed


def syntax_of(path: Path) -> str | None:
    return SUFFIXES.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def looks_like_rdf(sample: list[str]) -> bool:
    return any(map(RDF_LINE.match, sample))


def rdf_rows(path: Path, encoding: str) -> Iterator[tuple[int, list[str]]]:
    """Each triple's number, and its predicate, subject and object."""
    import pyoxigraph as oxigraph

    unnamed: dict[str, int] = defaultdict(count(1).__next__)

    def label(term: Any) -> str:
        if isinstance(term, oxigraph.NamedNode):
            return term.value
        if isinstance(term, oxigraph.Literal):
            return (" ".join(term.value.split()) or '""') + (f"@{term.language}" if term.language else "")
        if isinstance(term, oxigraph.BlankNode) and RANDOM_NAME.fullmatch(term.value):
            return f"_:{path.name}#{unnamed[term.value]}"
        return str(term)

    syntax = oxigraph.RdfFormat.from_extension(syntax_of(path) or "ttl")
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding=encoding) as file:
            if file.read(1) != "\ufeff":
                file.seek(0)
            for number, triple in enumerate(oxigraph.parse(file, syntax, base_iri="file:///"), 1):
                yield number, [label(triple.predicate), label(triple.subject), label(triple.object)]
    except (SyntaxError, UnicodeError, EOFError) as error:
        raise RealeError(f"{path} is not sound {syntax}: {error}") from None
