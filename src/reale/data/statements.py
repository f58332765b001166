"""Statements: a subject, a relation and an object, and then pairs of qualifier and value in any order."""

import numpy as np

from reale.data.facts import ABSENT, MOST_QUALIFIERS
from reale.data.schema import Role, form_label, statement_roles
from reale.data.sheet import Sheet

MOST_CELLS = 3 + 2 * MOST_QUALIFIERS
SHAPE = "a statement is a subject, a relation and an object, and then pairs of qualifier and value"


def arrange_statements(sheet: Sheet) -> dict[str, tuple[Role, ...]]:
    """Turn rows that start with their relation into a form and its entities. Returns each form's roles."""
    filled = sheet.filled()
    is_faulty = (filled < 3) | (filled % 2 == 0) | sheet.has_gap()
    if is_faulty.any():
        raise sheet.error(sheet.lines[is_faulty.argmax()], f"a cell is empty or missing: {SHAPE}")

    cells = np.full((len(filled), 3 + (filled.max() - 3) // 2), ABSENT, np.int32)
    cells[:, :3] = sheet.cells[:, :3]
    forms = {sheet.labels[name]: statement_roles([]) for name in np.unique(cells[filled == 3, 0])}
    numbers: dict[tuple[int, ...], int] = {}
    for row in np.flatnonzero(filled > 3):
        own = sheet.cells[row, : filled[row]].tolist()
        pairs = sorted(zip(own[3::2], own[4::2], strict=True), key=lambda pair: [sheet.labels[cell] for cell in pair])
        qualifiers, values = zip(*pairs, strict=True)
        if (own[0], *qualifiers) not in numbers:
            roles = statement_roles([sheet.labels[qualifier] for qualifier in qualifiers])
            numbers[own[0], *qualifiers] = len(sheet.labels)
            sheet.labels.append(form_label(sheet.labels[own[0]], roles))
            if forms.setdefault(sheet.labels[-1], roles) != roles:
                raise sheet.error(sheet.lines[row], f"'{sheet.labels[-1]}' stands for two things. Rename a label")
        cells[row, 0], cells[row, 3 : 3 + len(values)] = numbers[own[0], *qualifiers], values
    sheet.cells = cells
    return forms
