import numpy as np
import pytest
from helpers import SHAPE, random_facts, random_model, tensors

from reale.backends.choice import backend_for, step_for
from reale.backends.sampling import Sampler
from reale.backends.tensor_step import TensorStep
from reale.data.facts import ABSENT, Facts
from reale.settings import Settings


def rows(facts):
    return [(relation, *row) for relation, row in zip(facts.relation.tolist(), facts.entities.tolist(), strict=True)]


def corruptions(sampler, facts, entities=83, negatives=5):
    """Each corruption as (fact, position, replacement, corrupted fact)."""
    shape, settings = SHAPE._replace(entities=entities), Settings(sampler=sampler, negatives=negatives)
    batch = Sampler(*tensors(facts), shape, settings).draw(*tensors(facts))
    for fact, places, replacements in zip(
        rows(facts), batch.position.tolist(), batch.replacement.tolist(), strict=True
    ):
        assert fact[1 + places[0]] == replacements[0]
        for place, new in zip(places[1:], replacements[1:], strict=True):
            if new != ABSENT:
                assert fact[1 + place] != ABSENT
                yield fact, place, new, (*fact[: 1 + place], new, *fact[2 + place :])


def test_a_fused_epoch_holds_every_fact_once_in_whole_batches_with_uniform_negatives():
    facts, calls = random_facts(3000), []
    step = step_for(random_model(negatives=200, batch_size=100), facts)
    step.train = lambda *arguments: calls.append(arguments) or 0
    step.train_epoch(np.random.default_rng(0))
    parts, draws, _ = zip(*calls, strict=True)
    assert len(parts) > 1 and all(len(part) % 100 == 0 for part in parts)
    assert sorted(rows(Facts.concatenate(parts))) == sorted(rows(facts))
    counts = np.bincount(np.concatenate(draws)[:, 1:].ravel())
    assert len(counts) == 83 and counts.min() / counts.max() > 0.93


def test_a_tensor_epoch_holds_every_fact_once():
    facts, batches = random_facts(250), []
    step = TensorStep(backend_for(random_model(batch_size=100)), facts)
    step.train_batch = batches.append
    step.train_epoch(np.random.default_rng(0))
    seen = Facts.concatenate([Facts(batch.relation.numpy(), batch.entities.numpy()) for batch in batches])
    assert [len(batch.relation) for batch in batches] == [100, 100, 50] and sorted(rows(seen)) == sorted(rows(facts))


@pytest.mark.parametrize("sampler", ["position", "filtered", "fact", "role", "mixed"])
def test_negatives_are_counted_by_position_or_by_fact(sampler):
    facts = random_facts(100)
    expected = 5 * (facts.arity.sum() if sampler in ("position", "filtered") else len(facts))
    assert len(list(corruptions(sampler, facts))) == expected


def test_the_fact_sampler_never_draws_the_original():
    assert all(fact != corrupted for fact, _, _, corrupted in corruptions("fact", random_facts(100, entities=3), 3))


@pytest.mark.parametrize("sampler", ["filtered", "role", "mixed"])
def test_filtered_negatives_are_not_training_facts(sampler):
    facts = random_facts(100, entities=20, arities=np.array([2, 3]))
    assert not {corrupted for *_, corrupted in corruptions(sampler, facts, 200)} & set(rows(facts))


def test_role_negatives_have_filled_that_role():
    facts = random_facts(60, arities=np.array([2, 3]))
    seen = {(fact[0], place, entity) for fact in rows(facts) for place, entity in enumerate(fact[1:])}
    assert all((fact[0], place, new) in seen for fact, place, new, _ in corruptions("role", facts))


def test_about_half_of_the_mixed_negatives_have_filled_that_role():
    facts = random_facts(200, arities=np.array([3]))
    seen = {(place, entity) for fact in rows(facts) for place, entity in enumerate(fact[1:])}
    in_role = [(place, new) in seen for _, place, new, _ in corruptions("mixed", facts, entities=100_000)]
    assert np.mean(in_role) == pytest.approx(0.5, abs=0.06)
