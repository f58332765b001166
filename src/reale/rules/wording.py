"""Rules as people and the algebra read them."""

from typing import Any

import numpy as np
import pandas as pd

from reale.algebra import operations as op
from reale.data.facts import ABSENT, Facts, Vocabulary
from reale.rules import mining as m
from reale.rules import proposals as p
from reale.rules.atoms import ANSWER, CONSTANT, FREE, KNOWN, LINK, covers, relation_of, term_at
from reale.rules.evidence import RuleSet

COLUMNS = ["rule", "operation", "confidence", "support", "relation", "position", "covers", "expression"]
SURE_ENOUGH_FOR_A_UNION = 0.5
Body = tuple[op.Expression, list[int | None]]  # an expression, and the term in each of its columns


class Wording:
    def __init__(self, rule_set: RuleSet, vocabulary: Vocabulary) -> None:
        self.rule_set, self.rules, self.names = rule_set, rule_set.table.rules, vocabulary

    def listing(self, top: int | None = None) -> pd.DataFrame:
        """The rules, by confidence. Two sure rules that each cover a whole relation are listed as a union too."""
        rules = self.rules
        hits, proposals = rules[:, m.HITS] - rules[:, m.EXCEPTED_HITS], rules[:, m.PROPOSALS] - rules[:, m.EXCEPTED]
        rows = [self.describe(rule) for rule in rules[np.argsort(-m.confidence(hits, proposals), kind="stable")[:top]]]
        table = pd.DataFrame([*rows, *self._unions()], columns=COLUMNS)
        return table.sort_values("confidence", ascending=False, kind="stable", ignore_index=True)[:top]

    def describe(self, rule: np.ndarray) -> dict[str, Any]:
        role, atom, second, kind, hits, proposals, exception, excepted_hits, excepted = rule.tolist()
        body, text = self._body(atom, second), self._text(atom, second)
        if kind in (p.PAIR, p.PATH):
            body, text = _join(body, self._body(second)), f"{text} and {self._text(second)}"
        if exception:
            text = f"{text} and not {self._text(exception)}"
        expression, covered = self._ordered(body, role)
        if exception:
            expression = op.Difference(expression, self._ordered(self._body(exception), role)[0])
        operation = (
            "difference"
            if exception
            else "join"
            if kind in (p.PAIR, p.PATH)
            else "selection"
            if kind
            else expression.operation
        )
        return self._row(role, text, operation, hits - excepted_hits, proposals - excepted, covered, expression)

    def reasons(
        self, relation: int, entities: np.ndarray, position: int, candidates: list[int], most: int
    ) -> list[list[dict[str, Any]]]:
        """For each candidate, its best rules, each with the training facts that it used."""
        proposals, numbers, confidences = self.rule_set.proposals(relation, entities, position)
        order, facts, reasons = np.argsort(-confidences, kind="stable"), self.rule_set.graph.facts, []
        for candidate in candidates:
            best = order[proposals[order, p.CANDIDATE] == candidate][:most]
            used = [facts[list(dict.fromkeys(proposals[index, [p.FACT, p.SECOND_FACT]]))] for index in best]
            reasons.append(
                [
                    self.describe(self.rules[numbers[index]]) | {"facts": self._labels(part)}
                    for index, part in zip(best, used, strict=True)
                ]
            )
        return reasons

    def _labels(self, facts: Facts) -> list[list[str]]:
        return [
            [self.names.relations[relation], *(self.names.entities[entity] for entity in row if entity != ABSENT)]
            for relation, row in zip(facts.relation, facts.entities, strict=True)
        ]

    def _row(
        self,
        role: int,
        text: str,
        operation: str,
        hits: int,
        proposals: int,
        covered: list[int],
        expression: op.Expression,
    ) -> dict[str, Any]:
        relation, position = divmod(role, self.rule_set.graph.width)
        name, arity = self.names.relations[relation], self.names.arities[relation]
        head = ", ".join("?" if place == position else f"X{place}" for place in range(arity))
        operation = "renaming" if operation == "elementary" else operation
        values = (
            f"{name}({head}) if {text}",
            operation,
            hits / (proposals + m.PRIOR_MISSES),
            hits,
            name,
            position,
            covered,
            str(expression),
        )
        return dict(zip(COLUMNS, values, strict=True))

    def _terms(self, atom: int) -> list[int]:
        return [term_at(atom, place) for place in range(self.names.arities[relation_of(atom)])]

    def _text(self, atom: int, constant: int = 0) -> str:
        def word(term: int) -> str:
            return (
                repr(self.names.entities[constant])
                if term == CONSTANT
                else {FREE: "_", ANSWER: "?", LINK: "Y"}.get(term, f"X{term - KNOWN}")
            )

        return f"{self.names.relations[relation_of(atom)]}({', '.join(map(word, self._terms(atom)))})"

    def _body(self, atom: int, constant: int = 0) -> Body:
        expression: op.Expression = op.Relation(self.names.relations[relation_of(atom)])
        terms = self._terms(atom)
        if CONSTANT in terms:
            expression = op.Selection(expression, terms.index(CONSTANT), self.names.entities[constant])
        return _without_repeats((expression, [None if term == FREE else term for term in terms if term != CONSTANT]))

    def _ordered(self, body: Body, role: int) -> tuple[op.Expression, list[int]]:
        """The body's columns that are in the head, in the head's order, and their positions there."""
        (expression, terms), position = body, role % self.rule_set.graph.width
        columns = {
            position if term == ANSWER else term - KNOWN: column
            for column, term in enumerate(terms)
            if term and term != LINK
        }
        order = tuple(columns[place] for place in sorted(columns))
        if order != tuple(range(len(terms))):
            expression = (op.Renaming if len(order) == len(terms) else op.Projection)(expression, order)
        return expression, sorted(columns)

    def _unions(self) -> list[dict[str, Any]]:
        rules, width, rows = self.rules, self.rule_set.graph.width, []
        best: dict[int, list[list[int]]] = {}
        pairs = {tuple(rule[: m.KIND]): rule for rule in rules[rules[:, m.KIND] == p.PAIR].tolist()}
        is_sure = (rules[:, m.KIND] == p.PLAIN) & (
            m.confidence(rules[:, m.HITS], rules[:, m.PROPOSALS]) >= SURE_ENOUGH_FOR_A_UNION
        )
        for rule in sorted(rules[is_sure].tolist(), key=lambda rule: -rule[m.HITS]):
            if covers(rule[m.ATOM], self.names.arities[rule[m.ROLE] // width], rule[m.ROLE] % width):
                best.setdefault(rule[m.ROLE], []).append(rule)
        for role, (a, b) in ((role, found[:2]) for role, found in best.items() if len(found) > 1):
            both = pairs.get((role, *sorted([a[m.ATOM], b[m.ATOM]])), [0] * m.COLUMNS)
            hits, proposals = (a[column] + b[column] - both[column] for column in (m.HITS, m.PROPOSALS))
            (left, covered), (right, _) = (self._ordered(self._body(rule[m.ATOM]), role) for rule in (a, b))
            rows.append(
                self._row(
                    role,
                    f"{self._text(a[m.ATOM])} or {self._text(b[m.ATOM])}",
                    "union",
                    hits,
                    proposals,
                    covered,
                    op.Union(left, right),
                )
            )
        return rows


def _without_repeats(body: Body) -> Body:
    expression, terms = body[0], list(body[1])
    for column in reversed(range(len(terms))):
        if terms[column] is not None and (first := terms.index(terms[column])) < column:
            expression = op.Selection(expression, column, first)
            del terms[column]
    return expression, terms


def _join(left: Body, right: Body) -> Body:
    shared = LINK if LINK in left[1] else ANSWER
    expression = op.Join(left[0], right[0], left[1].index(shared), right[1].index(shared))
    return _without_repeats((expression, [*left[1], *(term for term in right[1] if term != shared)]))
