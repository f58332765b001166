"""Every way in which the training facts near a query propose an answer to it.

Mining counts these proposals, and prediction weighs them. Their number is bounded, whatever the hubs.
"""

from typing import NamedTuple

import numpy as np

from reale.kernels.compiler import Array, compiled, inner
from reale.kernels.functions import noise_key
from reale.rules.atoms import ANSWER, CONSTANT, FREE, KNOWN, LINK, RELATION_SHIFT, WIDEST, term_at, terms_of, with_term
from reale.rules.graph import GROUP_LIMIT, Links
from reale.rules.table import NONE, PAIR, PATH, PLAIN, SELECTION

MOST_ATOMS, MOST_PATHS, MOST_PROPOSALS = 6000, 1500, 12_000
SMALLEST_CONSTANT = 30  # in facts; a rarer entity makes no selection
LARGEST_PATH_GROUP, LARGEST_PATH_DEGREE = 30, 60
PAIRED_ATOMS = 4  # of a candidate's atoms, each is paired with so many others
ROOM, SET_SIZE = 2 * MOST_PROPOSALS, 2**15  # the rest of the room is for `hubs.py`

# `fact` and `second_fact` match the two atoms, `times` counts repeats, `previous` chains a candidate's plain
# proposals, and `place` is in the hash set.
FIELDS = "candidate", "atom", "second", "kind", "fact", "second_fact", "times", "previous", "place"
PROPOSAL = np.dtype([(field, np.int64) for field in FIELDS], align=True)


class Workspace(NamedTuple):
    proposals: Array
    places: Array  # a hash set of the proposals
    latest: Array  # by candidate: its last plain proposal
    is_visited: Array  # by fact
    visited: Array
    counts: Array  # of proposals and of visited facts, and the most proposals

    @classmethod
    def make(cls, links: Links) -> "Workspace":
        proposals, visited = np.zeros(ROOM, PROPOSAL), np.zeros((MOST_ATOMS, 2), np.int64)
        sets = np.full(SET_SIZE, NONE, np.int32), np.full(len(links.degree), NONE, np.int32)
        return cls(proposals, *sets, np.zeros(len(links.relation), bool), visited, np.zeros(3, np.int64))


@inner
def find_proposal(work: Workspace, candidate: int, atom: int, second: int) -> int:
    """The place in the set where this proposal is, or would go."""
    place = noise_key(atom * 31 + second, candidate) & (SET_SIZE - 1)
    while work.places[place] != NONE:
        row = work.proposals[work.places[place]]
        if row.candidate == candidate and row.atom == atom and row.second == second:
            break
        place = (place + 1) & (SET_SIZE - 1)
    return place


@compiled
def add(work: Workspace, candidate: int, atom: int, second: int, kind: int, fact: int, second_fact: int) -> bool:
    """False if it was there already, or there is no room."""
    place, count = find_proposal(work, candidate, atom, second), work.counts[0]
    if work.places[place] != NONE:
        work.proposals[work.places[place]].times += 1
        return False
    if count == work.counts[2]:
        return False
    row = work.proposals[count]
    row.candidate, row.atom, row.second, row.kind = candidate, atom, second, kind
    row.fact, row.second_fact, row.times, row.place = fact, second_fact, 1, place
    work.places[place], work.counts[0] = count, count + 1
    return True


@inner
def match(links: Links, fact: int, query: Array, position: int) -> int:
    """The fact as an atom, with the query's known entities as KNOWN terms."""
    atom: int = links.relation[fact] << RELATION_SHIFT
    for place in range(links.arity[fact]):
        for known in range(len(query)):
            if known != position and query[known] == links.entities[fact, place]:
                atom = with_term(atom, place, KNOWN + known)
                break
    return atom


@inner
def mark(links: Links, fact: int, atom: int, entity: int, term: int) -> int:
    for place in range(links.arity[fact]):
        if links.entities[fact, place] == entity:
            atom = with_term(atom, place, term)
    return atom


@inner
def answers_query(links: Links, fact: int, relation: int, query: Array, position: int) -> bool:
    if links.relation[fact] != relation:
        return False
    for place in range(len(query)):  # noqa: SIM110 (Numba has no generator expressions)
        if place != position and links.entities[fact, place] != query[place]:
            return False
    return True


@compiled
def propose_from(
    links: Links, work: Workspace, fact: int, size: int, relation: int, query: Array, position: int
) -> None:
    """One fact proposes each of its other entities: alone, with a constant, and together with earlier atoms."""
    if work.is_visited[fact] or work.counts[1] == MOST_ATOMS:
        return
    work.is_visited[fact] = True
    work.visited[work.counts[1], 0], work.visited[work.counts[1], 1] = fact, size
    work.counts[1] += 1
    if work.counts[0] >= MOST_PROPOSALS - MOST_PATHS or answers_query(links, fact, relation, query, position):
        return
    matched, everything = match(links, fact, query, position), (1 << len(query)) - 1 - (1 << position)
    for place in range(links.arity[fact]):
        if term_at(matched, place) != FREE:
            continue
        candidate = np.int64(links.entities[fact, place])
        atom = mark(links, fact, matched, candidate, ANSWER)
        for other in range(links.arity[fact]):
            constant = np.int64(links.entities[fact, other])
            if term_at(atom, other) == FREE and links.degree[constant] >= SMALLEST_CONSTANT:
                add(work, candidate, with_term(atom, other, CONSTANT), constant, np.int64(SELECTION), fact, fact)
        if not add(work, candidate, atom, np.int64(0), np.int64(PLAIN), fact, fact):
            continue
        earlier, known = work.latest[candidate], terms_of(atom) >> KNOWN
        work.proposals[work.counts[0] - 1].previous, work.latest[candidate] = earlier, work.counts[0] - 1
        for _ in range(PAIRED_ATOMS):
            if earlier == NONE:
                break
            row = work.proposals[earlier]
            also_known = terms_of(row.atom) >> KNOWN
            # A join, if each adds something. If both cover the query, the pair tells about union and difference.
            if (known & ~also_known and also_known & ~known) or known == also_known == everything:
                if atom < row.atom:
                    add(work, candidate, atom, row.atom, np.int64(PAIR), fact, row.fact)
                else:
                    add(work, candidate, row.atom, atom, np.int64(PAIR), row.fact, fact)
            earlier = row.previous


@inner
def propose_beyond(links: Links, work: Workspace, fact: int, relation: int, query: Array, position: int) -> None:
    """Paths: from a fact near the query, through one of its other entities, to a second fact."""
    matched = match(links, fact, query, position)
    for place in range(links.arity[fact]):
        link = links.entities[fact, place]
        if term_at(matched, place) != FREE or links.degree[link] > LARGEST_PATH_DEGREE:
            continue
        first = mark(links, fact, matched, link, LINK)
        for onward in links.facts[links.starts[link] : links.starts[link + 1]]:
            if onward == fact or answers_query(links, onward, relation, query, position):
                continue
            second = mark(links, onward, match(links, onward, query, position), link, LINK)
            for end in range(links.arity[onward]):
                if term_at(second, end) == FREE:
                    candidate = np.int64(links.entities[onward, end])
                    ending = mark(links, onward, second, candidate, ANSWER)
                    add(work, candidate, first, ending, np.int64(PATH), fact, onward)


@compiled
def propose(links: Links, work: Workspace, relation: int, query: Array, position: int, paths: bool) -> int:
    """Fill `work.proposals`, and return how many there are. `query` has exactly the relation's arity."""
    for index in range(work.counts[0]):
        work.places[work.proposals[index].place] = work.latest[work.proposals[index].candidate] = NONE
    for index in range(work.counts[1]):
        work.is_visited[work.visited[index, 0]] = False
    work.counts[0], work.counts[1], work.counts[2] = 0, 0, MOST_PROPOSALS
    if len(query) > WIDEST:
        return 0

    # The most telling facts come first, in case there is no room for all: those of rare entities, then of two hubs.
    for stage in range(3):
        for i in range(len(query)):
            entity = np.int64(query[i])
            if i == position or (links.degree[entity] > GROUP_LIMIT) != (stage > 0):
                continue
            if stage != 1:
                for index in range(links.starts[entity], links.starts[entity + 1]):
                    propose_from(links, work, links.facts[index], links.group_sizes[index], relation, query, position)
                continue
            for j in range(i):
                key = min(entity, query[j]) * len(links.degree) + max(entity, query[j])
                index = first_not_below(links.pairs, key)
                while j != position and index < len(links.pairs) and links.pairs[index] == key:
                    propose_from(links, work, links.pair_facts[index], np.int64(GROUP_LIMIT), relation, query, position)
                    index += 1

    limit = work.counts[0] + MOST_PATHS
    for index in range(work.counts[1] if paths else 0):
        if work.visited[index, 1] <= LARGEST_PATH_GROUP and work.counts[0] < limit:
            propose_beyond(links, work, work.visited[index, 0], relation, query, position)
    return work.counts[0]


@inner
def first_not_below(values: Array, key: int) -> int:
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[middle] < key else (low, middle)
    return low
