"""Reading data for a run, with the options that its own data was read with."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from reale.data.facts import Dataset
from reale.data.inputs import Data, read_beside
from reale.data.loading import file_hashes, locate
from reale.data.reading import FileFormat
from reale.errors import RealeError
from reale.runs.run import Run
from reale.tables.reading.loading import TABLE_OPTIONS, holds_tables

LAYOUT = ("format", "relation", "relation_column")


def read_data(run: Run, data: Data, options: Mapping[str, Any]) -> Dataset:
    if holds_tables(data, options.get("format")) or options.keys() & TABLE_OPTIONS:
        raise RealeError("this run learned from facts, so it cannot be given tables or their options")
    origin = run.record.origin
    hashes = file_hashes(locate(data)) if isinstance(data, str | Path) else ()
    if hashes and hashes == tuple(origin.get("file_hashes", ())):
        return read_beside(data, _merged(origin["options"], options))
    return read_like_own(run, options, lambda *how: read_beside(data, *how))


def read_like_own[Read](run: Run, options: Mapping[str, Any], read: Callable[..., Read]) -> Read:
    """Call `read` with a `FileFormat`, the run's relations and its columns.

    Another file has the layout of the run's own, but may have been saved in another way. Whether it has a header or
    row ids is never assumed, since a wrong guess would lose a row or a column in silence.
    """
    own, known = (
        run.record.origin.get("options", {}),
        (run.dataset.vocabulary.relations, run.record.origin.get("columns", ())),
    )
    layout = {name: own[name] for name in LAYOUT if own.get(name, "rdf") != "rdf"}  # RDF shows in its file's name
    layout = layout | {"usual_separator": own.get("separator")}
    try:
        return read(_merged(layout, options), *known)
    except RealeError:
        if not (saving := {name: own[name] for name in ("sheet", "encoding") if name in own}):
            raise
        return read(_merged(layout | saving, options), *known)


def _merged(remembered: Mapping[str, Any], given: Mapping[str, Any]) -> FileFormat:
    is_laid_out_anew = any(name in given for name in LAYOUT)
    kept = {name: value for name, value in remembered.items() if not (is_laid_out_anew and name in LAYOUT)}
    return FileFormat(**kept | dict(given))
