"""Rules as rows of integers, and the hash set that compiled code finds them in."""

from typing import Any, NamedTuple

import numpy as np

from reale.kernels.compiler import Array, compiled, inner
from reale.kernels.functions import noise_key

NONE = -1
PLAIN, SELECTION, PAIR, PATH = range(4)  # the kinds of rule
PRIOR_MISSES = 5


class Rule(NamedTuple):
    role: int  # that it proposes an answer for
    atom: int
    second: int  # 0, another atom or, if the atom has a CONSTANT term, that entity
    kind: int
    hits: int
    proposals: int
    exception: int  # if not 0, the rule is the difference of its atom and this one
    excepted_hits: int  # these two count the proposals that the exception takes away
    excepted_proposals: int


RULE = np.dtype([(field, np.int64) for field in Rule._fields], align=True)


@inner
def confidence(hits: Any, proposals: Any) -> Any:
    return hits / (proposals + PRIOR_MISSES)


@inner
def net_counts(rules: Any) -> tuple[Any, Any]:
    """The hits and proposals of one row or of many, without those that an exception takes away."""
    return rules["hits"] - rules["excepted_hits"], rules["proposals"] - rules["excepted_proposals"]


class RuleTable(NamedTuple):
    rules: Array
    places: Array  # a hash set of the rows in use

    @classmethod
    def of(cls, rules: Array, used: int) -> "RuleTable":
        table = cls(rules, np.full(2 ** (len(rules).bit_length() + 1), NONE, np.int32))
        _index(table, used)
        return table


@inner
def find_rule(table: RuleTable, role: int, atom: int, second: int) -> int:
    """The place in the set where this rule is, or would go."""
    place = noise_key(atom * 31 + second, role) & (len(table.places) - 1)
    while table.places[place] != NONE:
        rule = table.rules[table.places[place]]
        if rule.role == role and rule.atom == atom and rule.second == second:
            break
        place = (place + 1) & (len(table.places) - 1)
    return place


@compiled
def _index(table: RuleTable, used: int) -> None:
    for index, rule in enumerate(table.rules[:used]):
        table.places[find_rule(table, rule.role, rule.atom, rule.second)] = index
