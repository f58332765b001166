from pathlib import Path

import numpy as np
import torch

from reale.data.facts import ABSENT, Facts
from reale.models import model_class
from reale.models.base import Shape

ROOT = Path(__file__).parent.parent
ARITIES = np.array([1, 2, 2, 6, 7])
SHAPE = Shape(entities=83, relations=len(ARITIES), arity=7)
SMALL = {"dim": 40}  # each new size compiles a kernel, so tests share one where they can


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


def tensors(facts):
    return torch.tensor(facts.relation).long(), torch.tensor(facts.entities).long()


def labelled(dataset, split):
    """A split's facts as tuples of labels."""
    names, facts = dataset.vocabulary, dataset.splits[split]
    return [
        (names.relations[relation], *(names.entities[entity] for entity in row if entity != ABSENT))
        for relation, row in zip(facts.relation, facts.entities, strict=True)
    ]


def write_facts(path, facts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join("\t".join(fact) + "\n" for fact in facts), encoding="utf-8")
    return path
