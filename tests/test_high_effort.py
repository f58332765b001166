"""What `--effort high` adds to the hybrid: an ensemble, and evidence from the other direction."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import SHAPE, SMALL, random_facts, random_model, tensors, train

import reale
from reale.engine import training
from reale.engine.training import Session
from reale.models.base import opened
from reale.predictors import reversal
from reale.predictors.ensemble import Ensemble, side_by_side

QUICK = SMALL | {"epochs": 4, "progress": False, "effort": "high", "device": "cpu"}


@torch.no_grad()
def test_the_wide_model_scores_as_the_mean_of_its_members():
    members, facts = [random_model("rolenet", scale=0.3) for _ in range(3)], tensors(random_facts(40))
    wide = Ensemble(SHAPE, members[0].settings, 3).model.eval()
    wide.load_state_dict(side_by_side(members))
    torch.testing.assert_close(wide(*facts), sum(member(*facts) for member in members) / 3, rtol=1e-4, atol=1e-4)


@torch.no_grad()
def test_a_gain_is_the_change_in_a_known_entity_s_score():
    model, facts = random_model("rolenet", scale=0.3), random_facts(40)
    (relation, entities), position = tensors(facts), torch.tensor(np.random.default_rng(0).integers(facts.arity))
    known = opened(entities, position)
    with_it, without = ((model.fold(relation, own)[0] * model.candidates(known)).sum(-1) for own in (entities, known))
    vectors = model.entities(entities.gather(1, position[:, None]))[..., :-1]
    gains = reversal.gains(model, relation, entities, position, vectors)[:, 0]
    torch.testing.assert_close(gains, (with_it - without) * (known >= 0), rtol=1e-4, atol=1e-4)


@pytest.fixture(scope="module")
def data():
    return reale.synthesize(hard=True, entities=300, relations=[(2, 0.004)] * 3 + [(3, 1.5e-5)] * 3, derived=16)


def test_it_learns_keeps_its_ranks_when_saved_and_takes_new_entities(data, tmp_path, quick_mining):
    run = reale.train(data, tmp_path, **QUICK)
    first, second = run.predictor.model.entities.weight[:, :-1].chunk(2, 1)
    assert run.record.epochs == 8 and run.record.is_cut_short and not torch.equal(first, second)
    assert run.predictor.combiner.last.any() and reale.evaluate(run, data)["mrr"].iloc[0] > 0.5
    assert reale.ranks(reale.load(tmp_path), data).equals(reale.ranks(run, data))
    larger = reale.add(run, [("r0", "newcomer", "e1")])
    assert reale.predict(larger, ("r0", "newcomer", "?"), exclude="none")["entity"][0] == "e1"


def test_with_the_validation_facts_its_members_start_again(toy_folder):
    data = reale.read(toy_folder)
    run = reale.train(data, with_valid=True, validate_every=4, **QUICK)
    members = Ensemble(run.predictor.model.shape, run.predictor.settings.training, 2)
    members.fit(replace(data, splits={"train": run.learned}), Session())
    assert torch.equal(members.model.entities.weight, run.predictor.model.entities.weight)


def test_a_stop_in_the_second_member_loses_nothing(toy_folder, tmp_path, monkeypatch):
    data, epochs, train_epoch = reale.read(toy_folder), [], training.train_epoch

    def stopping(*arguments):
        epochs.append(arguments[-1])
        if len(epochs) == 7:
            raise KeyboardInterrupt
        return train_epoch(*arguments)

    def weights_in(folder):
        train(data, folder, "hybrid", SMALL | {"epochs": 4, "effort": "high"}, device="cpu", checkpoint_seconds=0)
        return (folder / "weights.safetensors").read_bytes()

    expected = weights_in(tmp_path / "unbroken")
    monkeypatch.setattr(training, "train_epoch", stopping)
    with pytest.raises(KeyboardInterrupt):
        weights_in(tmp_path / "run")
    assert weights_in(tmp_path / "run") == expected and epochs[7:] == [3, 4]
    assert not list(tmp_path.glob("run/checkpoint-*"))
