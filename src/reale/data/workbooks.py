"""Choosing a workbook's sheet, and making sure that each of its cells has a value."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from reale.errors import RealeError

log = logging.getLogger(__name__)

MOST_NAMED_CELLS = 10
NOT_CALCULATED = "a formula with no stored value"
FORMULA_TAG = re.compile(rb"[<:]f[ >/]")


@contextmanager
def _opened(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        yield CalamineWorkbook.from_path(path)
    except CalamineError as error:
        raise RealeError(f"{path} is not a readable workbook: {error}") from None


def table_sheets(path: Path) -> list[str]:
    with _opened(path) as book:
        return [sheet.name for sheet in _tables(path, book)]


def workbook_rows(path: Path, wanted: str | None) -> Iterator[tuple[int, list[Any]]]:
    with _opened(path) as book:
        sheet = _choose_sheet(path, book, wanted)
    top, left = sheet.start or (0, 0)
    rows: list[list[Any]] = sheet.to_python(preserve_errors=True)
    faults = [
        f"{_cell_name(row, column)} holds {value.value}"
        for row, values in enumerate(rows, top)
        if CellError in map(type, values)
        for column, value in enumerate(values, left)
        if isinstance(value, CellError)
    ]
    # Calamine reads a formula without a value as an empty cell, so only the workbook's XML shows it.
    if is_zipfile(path):
        with ZipFile(path) as archive:
            if "xl/workbook.xml" in archive.namelist():
                faults += _excel_faults(archive, sheet.name)
            elif "content.xml" in archive.namelist():
                faults += _open_document_faults(archive, sheet.name)
    if faults:
        more = f", and {len(faults) - MOST_NAMED_CELLS} more" if len(faults) > MOST_NAMED_CELLS else ""
        raise RealeError(
            f"{path}, sheet '{sheet.name}': {', '.join(faults[:MOST_NAMED_CELLS])}{more}. "
            "Recalculate and save the workbook in a spreadsheet program, and correct any errors"
        )
    return enumerate(rows, top + 1)


def _choose_sheet(path: Path, book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    if wanted:
        if wanted not in book.sheet_names:
            raise RealeError(f"{path} has no sheet '{wanted}', only {', '.join(book.sheet_names)}")
        return book.get_sheet_by_name(wanted, load_merged_cells=False)
    if len(tables := _tables(path, book)) > 1:
        raise RealeError(
            f"{path} has several tables: {', '.join(sheet.name for sheet in tables)}. "
            "Choose one with --sheet, or read them all with --format table"
        )
    return tables[0]


def _tables(path: Path, book: CalamineWorkbook) -> list[CalamineSheet]:
    hidden = [sheet.name for sheet in book.sheets_metadata if sheet.visible != SheetVisibleEnum.Visible]
    if hidden:
        log.warning("%s: skipped the hidden sheet %s, which --sheet would read", path, ", ".join(hidden))
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names if name not in hidden]
    # A sheet of notes has one column.
    tables = [sheet for sheet in sheets if sheet.width > 1] or [sheet for sheet in sheets if sheet.width]
    if not tables:
        raise RealeError(f"{path} holds no facts in a visible sheet")
    return tables


def _cell_name(row: int, column: int) -> str:
    """From indices that start at 0: (1, 27) is AB2."""
    letters = ""
    while column >= 0:
        letters, column = chr(ord("A") + column % 26) + letters, column // 26 - 1
    return f"{letters}{row + 1}"


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    """Without their namespaces, which differ between the programs that write workbooks."""
    return {name.rpartition("}")[2]: value for name, value in element.items()}


def _excel_faults(archive: ZipFile, name: str) -> Iterator[str]:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    link = next(_attributes(sheet)["id"] for sheet in book.iterfind("{*}sheets/*") if sheet.get("name") == name)
    target = next(entry.attrib["Target"] for entry in links if entry.get("Id") == link)
    xml = archive.read("xl/" + target.removeprefix("/").removeprefix("xl/"))
    if not FORMULA_TAG.search(xml):
        return
    # Some libraries store 0 for every formula, and ask the spreadsheet program to calculate on opening.
    zero_is_placeholder = any(entry.get("fullCalcOnLoad") in ("1", "true") for entry in book)
    for cell in ElementTree.fromstring(xml).iterfind(".//{*}c[{*}f]"):
        value = cell.findtext("{*}v") or cell.findtext("{*}is/{*}t")
        if (not value and cell.get("t") != "str") or (value == "0" and zero_is_placeholder):
            yield f"{cell.get('r', 'a cell')} holds {NOT_CALCULATED}"


def _open_document_faults(archive: ZipFile, name: str) -> Iterator[str]:
    xml = archive.read("content.xml")
    if b":formula=" not in xml:
        return
    tables = ElementTree.fromstring(xml).iterfind(".//{*}spreadsheet/{*}table")
    row = 0
    for cells in next(table for table in tables if _attributes(table)["name"] == name).iterfind(".//{*}table-row"):
        column = 0
        for cell in cells:
            attributes, shown = _attributes(cell), cell.findtext("{*}p")
            if "formula" in attributes and "error" in cell.attrib.values():
                yield f"{_cell_name(row, column)} holds {shown}"
            elif "formula" in attributes and "value-type" not in attributes and shown is None:
                yield f"{_cell_name(row, column)} holds {NOT_CALCULATED}"
            column += int(attributes.get("number-columns-repeated", 1))
        row += int(_attributes(cells).get("number-rows-repeated", 1))
