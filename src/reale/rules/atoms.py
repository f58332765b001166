"""An atom is a relation and a term for each of its positions, packed into one integer. Rules are made of them."""

from reale.kernels.compiler import inner

FREE, ANSWER, LINK, CONSTANT, KNOWN = range(5)  # KNOWN + j is the query's entity at position j
TERM_BITS, WIDEST = 4, 10  # wider facts have no rules
RELATION_SHIFT = TERM_BITS * WIDEST


@inner
def term_at(atom: int, position: int) -> int:
    return (atom >> (TERM_BITS * position)) & (2**TERM_BITS - 1)


@inner
def with_term(atom: int, position: int, term: int) -> int:
    """The position must be FREE."""
    return atom | (term << (TERM_BITS * position))


@inner
def relation_of(atom: int) -> int:
    return atom >> RELATION_SHIFT


@inner
def terms_of(atom: int) -> int:
    """A bit for each kind of term that the atom has."""
    bits = 0
    for position in range(WIDEST):
        bits |= 1 << term_at(atom, position)
    return bits


@inner
def covers(atom: int, arity: int, position: int) -> bool:
    """Whether the atom has every known entity of a query with this arity and open position."""
    return terms_of(atom) >> KNOWN == (1 << arity) - 1 - (1 << position)
