"""One table as CSV, Markdown, LaTeX and HTML."""

import html
import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from reale.files import write_csv, write_text

LATEX_WORDS = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater", "|": "bar"}
LATEX_ESCAPES = {sign: rf"\text{word}{{}}" for sign, word in (LATEX_WORDS | {"†": "dagger"}).items()}
LATEX_ESCAPES |= {sign: "\\" + sign for sign in "&%$#_{}"}
TEXT_COLUMNS = ("Table", "Dataset", "Model", "Operation", "Claim", "Verdict", "Evidence", "Cut short")
NOTHING_TO_SHOW = "The config selects no data set and model for this table."


class CutShort(float):
    """A figure from a run that a cap on its epochs ended. It gets a dagger, except in CSV, where the note tells."""


def under(heading: str, cells: Mapping[str, Any]) -> dict[tuple[str, str], Any]:
    return {(heading, name): value for name, value in cells.items()}


class Table(NamedTuple):
    name: str
    caption: str
    rows: list[dict[tuple[str, str], Any]]  # keyed by a column's heading and subheading
    notes: Sequence[list[str]] = ()  # for each row

    def _parts(self) -> tuple[list[tuple[str, str]], list[list[str]], list[str]]:
        """The columns, the cells as text, and the footnotes. Rows share a footnote that says the same."""
        columns = list(dict.fromkeys(column for row in self.rows for column in row))
        titles: dict[str, list[str]] = {}
        for row, notes in zip(self.rows, self.notes, strict=False):
            for note in notes:
                titles.setdefault(note, []).append(" ".join(value for value in row.values() if isinstance(value, str)))
        footnotes = [f"{', '.join(rows)}: {note}." for note, rows in titles.items()]
        return columns, [[_text(row.get(column)) for column in columns] for row in self.rows], footnotes

    @property
    def full_caption(self) -> str:
        has_daggers = any(isinstance(value, CutShort) for row in self.rows for value in row.values())
        return self.caption + " † marks a run that a cap on its epochs cut short." * has_daggers

    def html(self) -> str:
        columns, body, footnotes = self._parts()
        kinds = [' class="text"' * (name in TEXT_COLUMNS) for _, name in columns]

        def line(tag: str, cells: list[str]) -> str:
            parts = (f"<{tag}{kind}>{html.escape(cell)}</{tag}>" for kind, cell in zip(kinds, cells, strict=True))
            return f"<tr>{''.join(parts)}</tr>\n"

        headings = "".join(f'<th colspan="{width}">{html.escape(heading)}</th>' for heading, width in _spans(columns))
        head = f"<tr>{headings}</tr>" * any(heading for heading, _ in columns)
        head += line("th", [name for _, name in columns])
        notes = "".join(f"<li>{html.escape(note)}</li>" for note in footnotes)
        return (
            f"<figure><figcaption><b>{html.escape(self.name)}.</b> {html.escape(self.full_caption)}</figcaption>\n"
            f'<div class="scroll"><table><thead>{head}</thead>\n'
            f"<tbody>{''.join(line('td', row) for row in body)}</tbody></table></div>\n"
            f"{notes and f'<details><summary>Notes</summary><ul>{notes}</ul></details>'}</figure>\n"
        )

    def save(self, csv: Path) -> None:
        columns, body, footnotes = self._parts()
        names = [" ".join(column).strip() for column in columns]
        plain = [[_text(row.get(column), dagger="") for column in columns] for row in self.rows]
        flat, caption = pd.DataFrame(plain, columns=names), self.full_caption
        if not self.rows:
            flat, footnotes = pd.DataFrame({"note": [NOTHING_TO_SHOW]}), [NOTHING_TO_SHOW]
        elif footnotes:
            flat["note"] = [". ".join(notes) for notes in self.notes]
        write_csv(csv, flat)
        write_text(csv.with_suffix(".md"), _markdown(f"{self.name}: {caption}", names, body, footnotes))
        write_text(csv.with_suffix(".tex"), _latex(caption, columns, body, footnotes))


def _text(value: Any, dagger: str = "†") -> str:
    text = "" if pd.isna(value) else f"{value:.3f}" if isinstance(value, float) else str(value)
    return dagger * isinstance(value, CutShort) + text


def _spans(columns: list[tuple[str, str]]) -> list[tuple[str, int]]:
    return [(heading, len(list(run))) for heading, run in groupby(heading for heading, _ in columns)]


def _markdown(caption: str, names: list[str], body: list[list[str]], footnotes: list[str]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~])", r"\\\1", text)

    rows = [f"| {' | '.join(map(escape, row))} |" for row in [names, ["---"] * len(names), *body]] if body else []
    parts = [escape(caption), "\n".join(rows), "\n".join(f"- {escape(note)}" for note in footnotes)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _latex(caption: str, columns: list[tuple[str, str]], body: list[list[str]], footnotes: list[str]) -> str:
    """A float for a document that loads booktabs."""

    def escape(text: str) -> str:
        return text.translate(str.maketrans(LATEX_ESCAPES))

    def line(cells: Any) -> str:
        return " & ".join(cells) + r" \\"

    lines = [r"\begin{table}", r"\centering\small", rf"\caption{{{escape(caption)}}}"]
    if body:
        alignment = "".join("l" if name in TEXT_COLUMNS else "r" for _, name in columns)
        headings = (rf"\multicolumn{{{width}}}{{c}}{{{escape(heading)}}}" for heading, width in _spans(columns))
        lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", line(headings)]
        lines += [line(escape(name) for _, name in columns), r"\midrule"]
        lines += [*(line(map(escape, row)) for row in body), r"\bottomrule", r"\end{tabular}"]
    lines += [rf"\par{{\footnotesize {escape(note)}}}" for note in footnotes]
    return "\n".join([*lines, r"\end{table}", ""])
