"""What every registered model must do. The facts have arities 1, 2, 6 and 7, and some repeat an entity."""

import copy
import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import (
    SMALL,
    assert_same_gradients,
    batch_for,
    brute_force_ranks,
    candidate_scores,
    fused_gradients,
    plain_copy,
    quick,
    random_facts,
    random_model,
    ranks_of,
    tensor_gradients,
    tensors,
    train,
    using_threads,
    write_facts,
)

from reale.backends import fused_step
from reale.backends.agreement import START_OF_SQUARES
from reale.backends.choice import step_for
from reale.backends.fused_step import FusedStep
from reale.data.loading import load_dataset
from reale.engine.metrics import summarise
from reale.engine.training import Session, Training
from reale.errors import RealeError
from reale.models.base import Model
from reale.models.dot_product import DotProductModel
from reale.registry import installed_models, model_class, parse_settings
from reale.runs.evaluation import evaluate
from reale.runs.run import Run

MODEL_KEYS = [key for key in installed_models() if issubclass(model_class(key), Model)]
KEYS = [key for key in MODEL_KEYS if not getattr(model_class(key), "scores_queries", False)]  # these score facts
DOT_PRODUCT_KEYS = [key for key in KEYS if issubclass(model_class(key), DotProductModel)]
every_model = pytest.mark.parametrize("key", MODEL_KEYS)
every_predictor = pytest.mark.parametrize("key", list(installed_models()))


def quiet_model(key, **settings):
    """Without dropout, whose masks fast paths draw in their own way, and with all its state filled."""
    rates = {name: 0 for name in model_class(key).Settings.model_fields if "dropout" in name}
    negatives = {} if "loss" in settings or "negatives" in model_class(key).Settings().idle() else {"negatives": 3}
    scale = {"getd": 0.2, "hype": 0.3, "g-mpnn": 0.3, "rolenet": 0.3}.get(key, 0.7)
    sizes = {"filters": 56, "features": 24} if key == "nalp" else {}  # Triton's interpreter takes each feature in turn
    model = random_model(key, scale=scale, **negatives | rates | sizes | settings)
    with torch.no_grad():
        model.start_epoch(*tensors(random_facts(200, seed=9)))
        model.train()(*tensors(random_facts(200, seed=9)))
    return model.eval()


@every_model
@torch.no_grad()
def test_padding_and_neighbours_do_not_change_a_score(key):
    model, facts = quiet_model(key), random_facts(25)
    relation, entities = tensors(facts)
    alone = [model(relation[[i]], entities[[i], :arity]) for i, arity in enumerate(facts.arity)]
    torch.testing.assert_close(model(relation, entities), torch.cat(alone), rtol=1e-4, atol=1e-4)


@every_model
@torch.no_grad()
def test_fast_candidate_scores_equal_plain_ones(key):
    plain, fast = candidate_scores(quiet_model(key), random_facts(45))
    assert ((fast - plain).abs().amax(1) <= 1e-4 * plain.abs().amax(1)).all()


@pytest.mark.parametrize("key", KEYS)
def test_fast_ranks_equal_brute_force(key):
    model, facts, known = quiet_model(key), random_facts(20), random_facts(900, seed=1)
    np.testing.assert_array_equal(ranks_of(model, facts, known), list(brute_force_ranks(model, facts, known)))


@every_model
def test_fast_losses_and_gradients_equal_plain_ones(key):
    model = quiet_model(key).train()
    batch = batch_for(model, random_facts(50))
    plain = tensor_gradients(plain_copy(model), batch)
    assert_same_gradients(tensor_gradients(model, batch), plain)
    if isinstance(step_for(model, random_facts(50)), FusedStep):
        assert_same_gradients(fused_gradients(model, batch), plain)


LOSSES = [{"loss": "hinge", "margin": 2}, {"loss": "logistic", "margin": 3}, {"loss": "logistic", "temperature": 0.7}]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("key", ["m-transh", "hsimple"])
def test_the_fused_loop_has_the_other_sampled_losses(key, loss):
    model = quiet_model(key, negatives=3, **loss).train()
    batch = batch_for(model, random_facts(50))
    assert_same_gradients(fused_gradients(model, batch), tensor_gradients(plain_copy(model), batch))


@pytest.mark.parametrize("threads", [1, 3])
def test_going_by_entity_makes_the_same_updates_with_the_same_dropout(threads, monkeypatch):
    model = quiet_model("reale", batch_size=32, lr=0.01, input_dropout=0.25, hidden_dropout=0.4).train()
    results = []
    for fewest in (0, 1e9):
        monkeypatch.setattr(fused_step, "FEWEST_UNCACHED_ROWS", fewest)
        step = step_for(copy.deepcopy(model), random_facts(70))
        assert isinstance(step.loop, partial) == (fewest == 0)
        for squares in step.state():
            squares.fill_(START_OF_SQUARES)
        with using_threads(threads):
            loss = step.train_epoch(np.random.default_rng(0))
        results.append([loss, step.tables.entities, step.tables.relations])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("largest_point", [0, 60])
def test_boxe_in_threads_and_where_its_exponentials_would_overflow(largest_point):
    model = quiet_model("boxe").train()
    with torch.no_grad():
        model.points.weight[:, 0], model.bumps.weight[:, 0] = largest_point, -largest_point
    batch = batch_for(model, random_facts(50))
    with using_threads(3):
        assert_same_gradients(tensor_gradients(model, batch), tensor_gradients(plain_copy(model), batch))


def test_getd_with_rows_longer_than_a_vector():
    model = quiet_model("getd", rank=17, dim=2).train()
    batch = batch_for(model, random_facts(20))
    assert_same_gradients(tensor_gradients(model, batch), tensor_gradients(plain_copy(model), batch))


def test_reale_refuses_the_logistic_loss_unless_its_scores_can_be_negative():
    assert parse_settings("reale", {"loss": "logistic", "nonlinearity": "tanh"}).loss == "logistic"
    with pytest.raises(RealeError, match="under zero"):
        parse_settings("reale", {"loss": "logistic"})


@pytest.mark.parametrize("path", ["compiled", "tensor"])
@every_model
def test_updates_equal_those_of_the_plain_definition_under_pytorch_s_optimizer(key, path, request):
    if path == "tensor":
        request.getfixturevalue("as_on_a_gpu")
    model, facts = quiet_model(key, batch_size=16, lr=0.003).train(), random_facts(160)
    if key == "hysae":  # every batch must have each arity, or its filters would have no gradient to compare
        facts = facts[np.argsort(facts.arity).reshape(16, 10).T.flatten()]
    plain, step = plain_copy(model), step_for(model, facts)
    reference = {"adam": torch.optim.Adam, "adagrad": torch.optim.Adagrad}[model.settings.optimizer](
        plain.parameters(), 0.003
    )
    start, is_faint = [parameter.detach().clone() for parameter in plain.parameters()], {}
    for first in range(0, len(facts), 16):
        batch = batch_for(model, facts[first : first + 16])
        for parameter, gradient in zip(plain.parameters(), tensor_gradients(plain, batch)[1], strict=True):
            parameter.grad = gradient
            # Both optimisers blow rounding errors up to whole steps where a gradient is almost zero.
            is_faint[parameter] = is_faint.get(parameter, False) | ((gradient != 0) & (gradient.abs() < 1e-5))
        reference.step()
        torch.manual_seed(0)
        with step.collecting():
            step.train_batch(batch)
        torch.manual_seed(first)
    step.publish()
    compared = moved = 0
    for ours, theirs, before in zip(model.parameters(), plain.parameters(), start, strict=True):
        is_compared = ~is_faint[theirs]
        torch.testing.assert_close(ours[is_compared], theirs[is_compared], rtol=0, atol=1e-4)  # a thirtieth of a step
        compared, moved = compared + (theirs != before)[is_compared].sum(), moved + (theirs != before).sum()
    assert compared > moved / 4


@every_model
def test_the_tensor_paths_that_a_gpu_takes_equal_the_plain_ones(key, as_on_a_gpu):
    test_fast_losses_and_gradients_equal_plain_ones(key)
    test_fast_candidate_scores_equal_plain_ones(key)
    if key in KEYS:
        test_fast_ranks_equal_brute_force(key)


@pytest.mark.parametrize("path", ["compiled", "tensor"])
@pytest.mark.parametrize("key", DOT_PRODUCT_KEYS)
def test_the_full_softmax_is_cross_entropy_over_the_plain_scores(key, path, request):
    if path == "tensor":
        request.getfixturevalue("as_on_a_gpu")
    model, facts = quiet_model(key, loss="full_softmax"), random_facts(12)
    fact, position = map(torch.tensor, np.nonzero(facts.entities >= 0))
    relation, entities = (part[fact] for part in tensors(facts))
    scores = Model.candidate_scorer(model)(relation, entities, position)
    loss = torch.nn.functional.cross_entropy(scores, entities.gather(1, position[:, None])[:, 0], reduction="sum")
    expected = loss.item(), torch.autograd.grad(loss / len(facts), list(model.parameters()))
    assert_same_gradients(tensor_gradients(model, batch_for(model, facts)), expected)


def test_the_shared_softmax_estimates_the_full_one():
    model, facts = quiet_model("m-cp", loss="full_softmax"), random_facts(30)
    full = tensor_gradients(model, batch_for(model, facts))[0]
    model.settings = model.settings.model_copy(update={"loss": "shared_softmax", "shared_negatives": 80})
    assert tensor_gradients(model, batch_for(model, facts))[0] == pytest.approx(full, rel=0.03)


def test_rae_s_position_weights_sum_to_zero_unless_there_is_only_one():
    model, (relation, entities) = random_model("rae"), tensors(random_facts(100))
    model.start_epoch(relation, entities)
    a, is_unary = model.relation_parts(relation)[2].detach(), (entities >= 0).sum(1) == 1
    assert is_unary.any() and torch.equal(a != 0, entities >= 0)
    assert a.sum(1).abs().tolist() == pytest.approx(is_unary.float().tolist(), abs=1e-5)


@pytest.fixture(scope="module")
def teams(tmp_path_factory):
    """Six teams of five, in which every two members are linked and every three meet."""
    members = [[f"{team}{number}" for number in range(5)] for team in "abcdef"]
    facts = [(f"r{n}", *group) for team in members for n in (2, 3) for group in itertools.permutations(team, n)]
    folder = tmp_path_factory.mktemp("teams")
    write_facts(folder / "valid.txt", facts[::13])
    write_facts(folder / "train.txt", [fact for index, fact in enumerate(facts) if index % 13])
    return load_dataset(folder)


TOY_SETTINGS = SMALL | {"epochs": 60, "validate_every": 20, "batch_size": 128}
TOY_RATES = {"adagrad": 0.2, "adam": 0.01}


@pytest.mark.parametrize(
    ("key", "extra"),
    [
        *((key, {}) for key in MODEL_KEYS),
        ("hype", {"loss": "shared_softmax", "shared_negatives": 16}),
        ("m-cp", {"loss": "full_softmax"}),
    ],
)
def test_it_learns_a_toy_set_and_keeps_its_scores_when_saved(key, extra, teams, tmp_path):
    kind = model_class(key)
    settings = TOY_SETTINGS | {"lr": TOY_RATES[kind.Settings().optimizer]} | extra
    record = train(teams, tmp_path, key, settings)
    assert record.valid["mrr"] > 0.3  # guessing gives 0.14
    run = Run.load(tmp_path)
    assert (len(run.model.entity_vectors()), len(run.model.relation_vectors())) == (30, 2)
    assert summarise(evaluate(run, teams, "valid")) == record.valid

    losses = pd.read_csv(tmp_path / "history.csv")["loss"]
    torch.manual_seed(0)
    again = kind(run.model.shape, kind.Settings.parse(settings | {"epochs": 3}))
    start = [epoch.loss for epoch in Training(again, teams, Session(seed=0)).fit().history]
    assert start == pytest.approx(losses[:3].tolist(), rel=1e-12)


@every_predictor
@pytest.mark.parametrize("facts", [[("r", "a")], [("r", "a", "a"), ("s", *map(str, range(32)))]])
def test_it_trains_on_the_smallest_and_the_widest_data(key, facts, tmp_path):
    write_facts(tmp_path / "train.txt", facts)
    write_facts(tmp_path / "valid.txt", [(*fact[:-1], "b") for fact in facts])
    record = train(load_dataset(tmp_path), tmp_path / "run", key, quick(key, batch_size=1))
    assert record.failure is None and record.valid["queries"] == sum(len(fact) - 1 for fact in facts)


@every_predictor
def test_its_ranks_are_those_of_its_own_scores_and_a_saved_run_keeps_them(key, toy_folder, tmp_path):
    toy = load_dataset(toy_folder)
    record = train(toy, tmp_path, key, quick(key))
    run, facts = Run.load(tmp_path), toy.splits["test"]
    known, scorer, expected = set(map(tuple, toy.known("test").table())), run.predictor.scorer(), []
    for fact, position in zip(*np.nonzero(facts.entities >= 0), strict=True):
        variants = facts[np.full(scorer.entities, fact)]
        variants.entities[:, position] = np.arange(scorer.entities)
        # Asked with two different entities in the open position, which must not matter.
        scores, again = scorer.score(variants[[0, -1]], np.array([position] * 2)).numpy()
        np.testing.assert_allclose(scores, again, rtol=1e-4, atol=1e-4)
        rivals = scores[[tuple(row) not in known for row in variants.table()]]
        expected.append(1 + (rivals >= scores[facts.entities[fact, position]]).sum())
    assert np.mean(evaluate(run, toy)["rank"] == expected) > 0.97  # batches round differently
    assert summarise(evaluate(run, toy, "valid")) == record.valid


class Reversed(model_class("reale")):
    def forward(self, relation, entities):
        return -super().forward(relation, entities)


class Doubled(model_class("m-distmult")):
    def forward(self, relation, entities):
        return 2 * super().forward(relation, entities)


class Halved(model_class("hype")):
    def factors(self, entities, maps):
        return super().factors(entities, maps) / 2


class Shifted(model_class("m-transh")):
    def relation_parts(self, relation):
        normal, offset, weights = super().relation_parts(relation)
        return normal, offset + 1, weights


class Retuned(model_class("reale")):
    class Settings(model_class("reale").Settings):
        lr: float = 0.05


@pytest.mark.parametrize("name", ["Reversed", "Doubled", "Halved", "Shifted"])
def test_a_subclass_that_changes_the_score_is_not_run_by_its_parent_s_fast_paths(name):
    key = f"{__name__}:{name}"
    assert not isinstance(step_for(quiet_model(key), random_facts(5)), FusedStep)
    test_fast_losses_and_gradients_equal_plain_ones(key)
    test_fast_ranks_equal_brute_force(key)


def test_a_subclass_that_only_changes_defaults_stays_fused():
    assert isinstance(step_for(quiet_model(f"{__name__}:Retuned"), random_facts(5)), FusedStep)


class TwoOffsets(model_class("m-distmult")):
    """Autograd gives both offsets views of one gradient."""

    def __init__(self, shape, settings):
        super().__init__(shape, settings)
        self.first, self.second = (torch.nn.Parameter(torch.zeros(settings.dim)) for _ in range(2))

    def forward(self, relation, entities):
        offset = self.first.view(1, -1) + self.second.view(1, -1)
        return (self.entities(entities[..., 0]) * offset).sum(-1)


def test_parameters_that_share_a_gradient_both_move():
    model, facts = quiet_model(f"{__name__}:TwoOffsets").train(), random_facts(30)
    before = [model.first.detach().clone(), model.second.detach().clone()]
    step_for(model, facts).train_epoch(np.random.default_rng(0))
    assert (model.first != before[0]).any()
    torch.testing.assert_close(model.first - before[0], model.second - before[1])
