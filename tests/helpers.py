import copy
import re
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch

from reale.backends.choice import backend_for, step_for
from reale.backends.losses import fact_losses
from reale.backends.sampling import Sampler
from reale.data.facts import ABSENT, Facts, Vocabulary
from reale.data.queries import pose_queries
from reale.data.schema import Schema
from reale.engine.ranking import rank
from reale.models.base import Shape
from reale.registry import PAPER_MODELS, model_class
from reale.runs import trainer

ROOT = Path(__file__).parent.parent
ARITIES = np.array([1, 2, 2, 6, 7])
SHAPE = Shape(entities=83, relations=len(ARITIES), arity=7)
SMALL = {"dim": 40}  # each new size compiles a kernel, so tests share one where they can
WITHOUT_STEPS = ("rules", "commonest")
RECIPES = [
    *((key, {}) for key in [*PAPER_MODELS, "rolenet"]),
    ("reale", {"input_dropout": 0.2, "hidden_dropout": 0.2}),
    ("m-cp", {"loss": "shared_softmax", "shared_negatives": 16}),
    ("hype", {"loss": "full_softmax"}),
]


def random_facts(count, seed=0, entities=SHAPE.entities, arities=ARITIES):
    """Facts of every arity, of which a fifth repeat an entity."""
    random = np.random.default_rng(seed)
    relation = random.integers(len(arities), size=count, dtype=np.int32)
    cells = random.integers(entities, size=(count, arities.max()), dtype=np.int32)
    cells[::5, 1] = cells[::5, 0]
    return Facts(relation, np.where(np.arange(arities.max()) < arities[relation, None], cells, ABSENT))


def random_model(key="reale", scale=0.5, shape=SHAPE, **settings):
    """A model whose weights are large enough for every term to matter."""
    kind = model_class(key)
    model = kind(shape, kind.Settings.parse(SMALL | settings))
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=scale)
    return model.eval()


def vocabulary_of(entities=SHAPE.entities, arities=ARITIES):
    relations = [f"r{number}" for number in range(len(arities))]
    return Vocabulary([f"e{number}" for number in range(entities)], Schema.positional(relations, list(arities)))


def ranks_of(model, facts, known):
    return rank(backend_for(model).scorer(), pose_queries(facts, known, vocabulary_of(model.shape.entities)))


def candidate_scores(model, facts):
    """The plain definition's scores and the chosen back end's, for a random position of each fact."""
    position = np.random.default_rng(0).integers(facts.arity)
    return [backend_for(one).scorer().score(facts, position) for one in (plain_copy(model), model)]


def quick(key, **settings):
    """Settings for a short run of any model. Those that take no steps have none of these."""
    return {} if key in WITHOUT_STEPS else SMALL | {"epochs": 3} | settings


def train(dataset, folder, key, settings, seed=0, **how):
    return trainer.train(dataset, folder, trainer.identify(dataset, key, settings, seed), **how)


def tensors(facts):
    return torch.tensor(facts.relation).long(), torch.tensor(facts.entities).long()


KEY = 12345  # of the fused step's dropout


def batch_for(model, facts):
    return Sampler(*tensors(facts), model.shape, model.settings).draw(*tensors(facts))


def fused_gradients(model, batch):
    """After one step, Adagrad's sums are the squared gradients, and each parameter has moved against its own."""
    trained, squared = copy.deepcopy(model), copy.deepcopy(model)
    step = step_for(trained, None)
    loss = step.train_batch(batch, KEY)
    step.publish()
    form = step_for(squared, None).form
    for packing, table in [(form.entities, step.tables.entities), (form.relations, step.tables.relations)]:
        packing.unpack(table[:, len(packing.columns) :])
    triples = zip(model.parameters(), trained.parameters(), squared.parameters(), strict=True)
    return loss, [torch.sign(before - after) * square.sqrt() for before, after, square in triples]


def tensor_gradients(model, batch):
    torch.manual_seed(0)
    losses = fact_losses(backend_for(model), batch)
    return losses.sum().item(), torch.autograd.grad(losses.mean(), list(model.parameters()), materialize_grads=True)


def assert_same_gradients(ours, theirs):
    assert ours[0] == pytest.approx(theirs[0], rel=2e-5)
    largest = max(gradient.abs().max().item() for gradient in theirs[1])
    torch.testing.assert_close(list(ours[1]), list(theirs[1]), rtol=1e-3, atol=1e-5 * largest)


@contextmanager
def using_threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def plain_copy(model):
    plain = copy.deepcopy(model)
    plain.settings = model.settings.model_copy(update={"fast": False})
    return plain


@torch.no_grad()
def brute_force_ranks(model, facts, known):
    everything = Facts.concatenate([facts, known])
    true = {(relation, *row) for relation, row in zip(everything.relation, everything.entities, strict=True)}
    for index in range(len(facts)):
        for position in range(facts.arity[index]):
            corrupted = facts[np.full(model.shape.entities, index)]
            corrupted.entities[:, position] = np.arange(model.shape.entities)
            scores = model(*tensors(corrupted)).numpy()
            bar = scores[facts.entities[index, position]]
            rivals = scores[[(facts.relation[index], *row) not in true for row in corrupted.entities]]
            yield index, position, 1 + (rivals >= bar).sum(), 1 + (rivals > bar).sum() + (rivals == bar).sum() / 2


def labelled(dataset, split):
    """A split's facts as tuples of labels."""
    return list(map(tuple, dataset.vocabulary.labels_of(dataset.splits[split])))


def write_facts(path, facts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join("\t".join(fact) + "\n" for fact in facts), encoding="utf-8")
    return path


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def shop(count=150, seed=0):
    """Sales, each also stated as a purchase."""
    random = np.random.default_rng(seed)
    rows = dict.fromkeys(
        (*(f"p{n}" for n in random.choice(30, 2, replace=False)), f"i{random.integers(20)}") for _ in range(count)
    )
    return [fact for a, b, item in rows for fact in [("sold", a, b, item), ("bought", b, a, item)]]
