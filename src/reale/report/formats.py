"""One table as CSV, Markdown, LaTeX and HTML."""

import html
import math
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from reale.files import write_csv, write_text

LATEX_WORDS = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater", "|": "bar"}
LATEX_ESCAPES = {sign: rf"\text{word}{{}}" for sign, word in (LATEX_WORDS | {"†": "dagger", "±": "pm"}).items()}
LATEX_ESCAPES |= {sign: "\\" + sign for sign in "&%$#_{}"}
TEXT_COLUMNS = ("Table", "Dataset", "Learned from", "Model", "Operation", "Claim", "Verdict", "Evidence", "Cut short")
ROWS_PER_FLOAT = 40  # with a caption, so many fill a page of LaTeX's article class
NOTHING_TO_SHOW = "The config selects no data set and model for this table."


class Figure(NamedTuple):
    """A measured mean. CSV has only its `value`, and the row's note tells the rest."""

    value: float
    spread: float = math.nan  # the standard deviation over seeds
    is_cut_short: bool = False  # by a cap on its epochs
    is_best: bool = False


def under(heading: str, cells: Mapping[str, Any]) -> dict[tuple[str, str], Any]:
    return {(heading, name): value for name, value in cells.items()}


class Table(NamedTuple):
    name: str
    caption: str
    rows: list[dict[tuple[str, str], Any]]  # keyed by a column's heading and subheading
    notes: Sequence[list[str]] = ()  # for each row
    remarks: Sequence[str] = ()  # on the whole table

    def _parts(self) -> tuple[list[tuple[str, str]], list[list[Any]], list[str]]:
        """The columns, the cells, and the footnotes. Rows share a footnote that says the same."""
        columns = list(dict.fromkeys(column for row in self.rows for column in row))
        titles: dict[str, list[str]] = {}
        for row, notes in zip(self.rows, self.notes, strict=False):
            for note in notes:
                titles.setdefault(note, []).append(" ".join(value for value in row.values() if isinstance(value, str)))
        footnotes = [f"{', '.join(rows)}: {note}." for note, rows in titles.items()]
        body = [[row.get(column) for column in columns] for row in self.rows]
        return columns, body, [*footnotes, *(f"{remark}." for remark in self.remarks)]

    @property
    def full_caption(self) -> str:
        figures = [value for row in self.rows for value in row.values() if isinstance(value, Figure)]
        legend = {
            "Bold is the best measured.": any(figure.is_best for figure in figures),
            "± is the standard deviation over seeds.": not all(math.isnan(figure.spread) for figure in figures),
            "† marks a run that a cap on its epochs cut short.": any(figure.is_cut_short for figure in figures),
        }
        return " ".join([self.caption, *filter(legend.get, legend)])

    def html(self) -> str:
        columns, body, footnotes = self._parts()
        kinds = [' class="text"' * (name in TEXT_COLUMNS) for _, name in columns]

        def line(tag: str, cells: list[Any]) -> str:
            texts = (_shown(cell, html.escape, "<b>%s</b>") for cell in cells)
            parts = (f"<{tag}{kind}>{text}</{tag}>" for kind, text in zip(kinds, texts, strict=True))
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
        plain = [[_text(cell) for cell in row] for row in body]
        flat, caption = pd.DataFrame(plain, columns=names), self.full_caption
        if not self.rows:
            flat, footnotes = pd.DataFrame({"note": [NOTHING_TO_SHOW]}), [NOTHING_TO_SHOW]
        elif any(self.notes):
            flat["note"] = [". ".join(notes) for notes in self.notes]
        write_csv(csv, flat)
        write_text(csv.with_suffix(".md"), _markdown(f"{self.name}: {caption}", names, body, footnotes))
        write_text(csv.with_suffix(".tex"), _latex(csv.stem, caption, columns, body, footnotes))


def _text(cell: Any) -> str:
    value = cell.value if isinstance(cell, Figure) else cell
    return "" if pd.isna(value) else f"{value:.3f}" if isinstance(value, float) else str(value)


def _shown(cell: Any, escape: Callable[[str], str], bold: str) -> str:
    if not isinstance(cell, Figure):
        return escape(_text(cell))
    spread = "" if math.isnan(cell.spread) else f" ±{cell.spread:.3f}".replace("±0.", "±.")
    return escape("†" * cell.is_cut_short) + (bold if cell.is_best else "%s") % _text(cell) + escape(spread)


def _spans(columns: list[tuple[str, str]]) -> list[tuple[str, int]]:
    return [(heading, len(list(run))) for heading, run in groupby(heading for heading, _ in columns)]


def _markdown(caption: str, names: list[str], body: list[list[Any]], footnotes: list[str]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~])", r"\\\1", text)

    lines = [names, ["---"] * len(names), *body] if body else []
    rows = [f"| {' | '.join(_shown(cell, escape, '**%s**') for cell in line)} |" for line in lines]
    parts = [escape(caption), "\n".join(rows), "\n".join(f"- {escape(note)}" for note in footnotes)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _latex(name: str, caption: str, columns: list[tuple[str, str]], body: list[list[Any]], footnotes: list[str]) -> str:
    """Floats for a document that loads booktabs and graphicx. A wide table is scaled down, and a long one split."""

    def escape(text: str) -> str:
        return text.translate(str.maketrans(LATEX_ESCAPES))

    def line(cells: Any) -> str:
        return " & ".join(cells) + r" \\"

    def tabular(rows: list[list[Any]]) -> list[str]:
        alignment = "".join("l" if title in TEXT_COLUMNS else "r" for _, title in columns)
        headings = (rf"\multicolumn{{{width}}}{{c}}{{{escape(heading)}}}" for heading, width in _spans(columns))
        lines = [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
        lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"]
        lines += [line(headings)] if any(heading for heading, _ in columns) else []
        lines += [line(escape(title) for _, title in columns), r"\midrule"]
        lines += [line(_shown(cell, escape, r"\textbf{%s}") for cell in row) for row in rows]
        return [*lines, r"\bottomrule", r"\end{tabular}}"]

    opening = [r"\begin{table}", r"\centering\small"]
    lines = [*opening, rf"\caption{{{escape(caption)}}}", rf"\label{{tab:{name}}}"]
    floats = math.ceil(len(body) / ROWS_PER_FLOAT)
    for number in range(floats):
        if number:
            lines += [r"\end{table}", *opening, r"\par\tablename~\ref{tab:" + name + r"}, continued.\par\smallskip"]
        lines += tabular(body[len(body) * number // floats : len(body) * (number + 1) // floats])
    lines += [rf"\par{{\footnotesize {escape(note)}}}" for note in footnotes]
    return "\n".join([*lines, r"\end{table}", ""])
