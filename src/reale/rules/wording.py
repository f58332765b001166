"""Rules as people and the algebra read them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from reale.algebra import operations as op
from reale.data.facts import Vocabulary
from reale.rules.atoms import ANSWER, CONSTANT, FREE, KNOWN, LINK, covers, relation_of, term_at
from reale.rules.evidence import RuleSet
from reale.rules.table import PAIR, PATH, PLAIN, SELECTION, Rule, confidence, net_counts

COLUMNS = ["rule", "operation", "confidence", "support", "relation", "position", "covers", "expression"]
OPERATIONS = {SELECTION: "selection", PAIR: "join", PATH: "join"}
SURE_ENOUGH_FOR_A_UNION = 0.5
Body = tuple[op.Expression, list[int | None]]  # an expression, and the term in each of its columns


class Wording:
    def __init__(self, rule_set: RuleSet, vocabulary: Vocabulary) -> None:
        self.rule_set, self.rules, self.names = rule_set, rule_set.table.rules, vocabulary
        self.search = rule_set.search()

    def listing(self, top: int | None = None) -> pd.DataFrame:
        """The rules, by confidence. Two sure rules that each cover a whole relation are listed as a union too."""
        best = self.rules[np.argsort(-confidence(*net_counts(self.rules)), kind="stable")[:top]]
        table = pd.DataFrame([*map(self.describe, best), *self._unions()], columns=COLUMNS)
        return table.sort_values("confidence", ascending=False, kind="stable", ignore_index=True)[:top]

    def expression(self, row: np.void) -> tuple[op.Expression, list[int]]:
        """A rule's body, and the positions of the head that its columns give."""
        rule = Rule(*row.tolist())
        body = self._body(rule.atom, rule.second)
        body = _join(body, self._body(rule.second)) if rule.kind in (PAIR, PATH) else body
        expression, covered = self._ordered(body, rule.role)
        if rule.exception:
            expression = op.Difference(expression, self._ordered(self._body(rule.exception), rule.role)[0])
        return expression, covered

    def describe(self, row: np.void) -> dict[str, Any]:
        rule, (expression, covered) = Rule(*row.tolist()), self.expression(row)
        text, operation = self._text(rule.atom, rule.second), OPERATIONS.get(rule.kind, expression.operation)
        if rule.kind in (PAIR, PATH):
            text += f" and {self._text(rule.second)}"
        if rule.exception:
            text += f" and not {self._text(rule.exception)}"
        return self._row(rule.role, text, operation, net_counts(rule._asdict()), covered, expression)

    def reasons(
        self, relation: int, entities: np.ndarray, position: int, candidates: list[int], most: int
    ) -> list[list[dict[str, Any]]]:
        """For each candidate, its best rules, each with the training facts that it used."""
        proposals, numbers, confidences = self.rule_set.proposals(self.search, relation, entities, position)
        order = np.argsort(-confidences, kind="stable")

        def reason(index: int) -> dict[str, Any]:
            used = list(dict.fromkeys([proposals[index]["fact"], proposals[index]["second_fact"]]))
            facts = self.names.labels_of(self.rule_set.graph.facts[used])
            return self.describe(self.rules[numbers[index]]) | {"facts": facts}

        return [list(map(reason, order[proposals["candidate"][order] == candidate][:most])) for candidate in candidates]

    def _row(
        self, role: int, text: str, operation: str, counts: tuple[int, int], covered: list[int], form: op.Expression
    ) -> dict[str, Any]:
        relation, position = self.names.schema.place_of(role)
        name, operation = self.names.relations[relation], "renaming" if operation == "elementary" else operation
        head = ", ".join("?" if place == position else f"X{place}" for place in range(self.names.arities[relation]))
        values = f"{name}({head}) if {text}", operation, confidence(*counts), counts[0], name, position, covered
        return dict(zip(COLUMNS, [*values, str(form)], strict=True))

    def _terms(self, atom: int) -> list[int]:
        return [term_at(atom, place) for place in range(self.names.arities[relation_of(atom)])]

    def _text(self, atom: int, constant: int = 0) -> str:
        words = {FREE: "_", ANSWER: "?", LINK: "Y"}
        if CONSTANT in (terms := self._terms(atom)):
            words[CONSTANT] = repr(self.names.entities[constant])
        arguments = ", ".join(words.get(term, f"X{term - KNOWN}") for term in terms)
        return f"{self.names.relations[relation_of(atom)]}({arguments})"

    def _body(self, atom: int, constant: int = 0) -> Body:
        expression: op.Expression = op.Relation(self.names.relations[relation_of(atom)])
        terms = self._terms(atom)
        if CONSTANT in terms:
            expression = op.Selection(expression, terms.index(CONSTANT), self.names.entities[constant])
        return _without_repeats((expression, [None if term == FREE else term for term in terms if term != CONSTANT]))

    def _ordered(self, body: Body, role: int) -> tuple[op.Expression, list[int]]:
        """The body's columns that are in the head, in the head's order, and their positions there."""
        (expression, terms), position = body, self.names.schema.place_of(role)[1]
        in_head = ((column, term) for column, term in enumerate(terms) if term and term != LINK)
        columns = {position if term == ANSWER else term - KNOWN: column for column, term in in_head}
        order = tuple(columns[place] for place in sorted(columns))
        if order != tuple(range(len(terms))):
            expression = (op.Renaming if len(order) == len(terms) else op.Projection)(expression, order)
        return expression, sorted(columns)

    def _unions(self) -> Iterator[dict[str, Any]]:
        rules, kind = self.rules, self.rules["kind"]
        pairs: dict[Any, Rule] = {rule[:3]: rule for rule in map(Rule._make, rules[kind == PAIR].tolist())}
        sure = rules[(kind == PLAIN) & (confidence(rules["hits"], rules["proposals"]) >= SURE_ENOUGH_FOR_A_UNION)]
        by_role: dict[int, list[Rule]] = {}
        for rule in sorted(map(Rule._make, sure.tolist()), key=lambda rule: -rule.hits):
            relation, position = self.names.schema.place_of(rule.role)
            if covers(rule.atom, self.names.arities[relation], position):
                by_role.setdefault(rule.role, []).append(rule)
        for role, (one, other) in ((role, found[:2]) for role, found in by_role.items() if len(found) > 1):
            hits, proposals = one.hits + other.hits, one.proposals + other.proposals
            if both := pairs.get((role, *sorted([one.atom, other.atom]))):
                hits, proposals = hits - both.hits, proposals - both.proposals
            (left, covered), (right, _) = (self._ordered(self._body(rule.atom), role) for rule in (one, other))
            text = f"{self._text(one.atom)} or {self._text(other.atom)}"
            yield self._row(role, text, "union", (hits, proposals), covered, op.Union(left, right))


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
