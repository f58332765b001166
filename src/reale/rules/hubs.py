"""Proposals come from a sample of a hub's facts. A rule that is sure enough then follows all the others too."""

import numpy as np

from reale.data.schema import role_number
from reale.kernels.compiler import Array, inner
from reale.rules.atoms import ANSWER, KNOWN, relation_of, term_at
from reale.rules.graph import GROUP_LIMIT, Links
from reale.rules.proposals import ROOM, Workspace, add, answers_query, first_not_below, mark, match
from reale.rules.table import PLAIN

role_of = inner(role_number)


@inner
def smallest_group(links: Links, atom: int, arity: int, query: Array) -> tuple[int, int]:
    """Of the atom's known entities, the one with the fewest facts in its role: their span in `filler_facts`."""
    first, last = 0, len(links.fillers)
    for place in range(arity):
        if term_at(atom, place) >= KNOWN:
            key = role_of(relation_of(atom), place, links.width) * len(links.degree)
            key += query[term_at(atom, place) - KNOWN]
            start, end = first_not_below(links.fillers, key), first_not_below(links.fillers, key + 1)
            if end - start < last - first:
                first, last = start, end
    return first, last


@inner
def is_sampled(links: Links, atom: int, arity: int, query: Array) -> bool:
    """Whether the atom's known entities are all hubs, and every two share more facts than are followed."""
    for i in range(arity):
        if term_at(atom, i) >= KNOWN:
            one = np.int64(query[term_at(atom, i) - KNOWN])
            if links.degree[one] <= GROUP_LIMIT:
                return False
            for j in range(i):
                if term_at(atom, j) >= KNOWN:
                    other = np.int64(query[term_at(atom, j) - KNOWN])
                    key = min(one, other) * len(links.degree) + max(one, other)
                    if first_not_below(links.pairs, key + 1) - first_not_below(links.pairs, key) < GROUP_LIMIT:
                        return False
    return True


@inner
def follow_fully(links: Links, work: Workspace, index: int, relation: int, query: Array, position: int) -> None:
    """Add what the atom of a plain proposal proposes from the facts that were not visited."""
    atom, arity = work.proposals[index].atom, links.arity[work.proposals[index].fact]
    if not is_sampled(links, atom, arity, query):
        return
    first, last = smallest_group(links, atom, arity, query)
    answer_place = 0
    while term_at(atom, answer_place) != ANSWER:
        answer_place += 1
    work.counts[2] = ROOM
    for fact in links.filler_facts[first : min(last, first + ROOM)]:
        if work.is_visited[fact] or answers_query(links, fact, relation, query, position):
            continue
        candidate = np.int64(links.entities[fact, answer_place])
        if mark(links, fact, match(links, fact, query, position), candidate, ANSWER) == atom:
            add(work, candidate, atom, np.int64(0), np.int64(PLAIN), fact, fact)
