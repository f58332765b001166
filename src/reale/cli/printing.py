"""Answers and reasons as text and as JSON."""

import json
import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

FOUR_DIGITS = "{:.4f}".format


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Each row without its empty cells."""

    def is_empty(value: Any) -> bool:
        return value is None or (isinstance(value, float) and math.isnan(value))

    return [{name: value for name, value in row.items() if not is_empty(value)} for row in table.to_dict("records")]


def fact_text(labels: Sequence[str | None]) -> str:
    return f"{labels[0]}({', '.join(map(str, labels[1:]))})"


def reason_text(reason: dict[str, Any]) -> str:
    if "text" in reason:
        return str(reason["text"])
    facts = " and ".join(map(fact_text, reason["facts"]))
    return f"{facts}, by {reason['rule']} (confidence {reason['confidence']:.2f}, support {reason['support']})"


def print_reasons(reasons: list[dict[str, Any]]) -> None:
    for reason in reasons:
        print(f"     {reason_text(reason)}")


def print_answers(answers: pd.DataFrame) -> None:
    """Those of one query."""
    if answers.empty:
        return print("every answer is excluded")
    answers = answers.dropna(axis=1)
    if "entities" in answers:
        answers["entities"] = answers["entities"].map(", ".join)
    if "reasons" not in answers:
        return print(answers.to_string(index=False, float_format=FOUR_DIGITS))
    for answer in answers.itertuples(index=False):
        probability = f", probability {answer.probability:.3f}" if "probability" in answers else ""
        print(f"{answer.rank}. {answer[1]} ({answer.score:.4f}{probability}), from {answer.basis}")
        print_reasons(answer.reasons)
