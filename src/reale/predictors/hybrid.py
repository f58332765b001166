import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from pydantic import ConfigDict, model_validator
from torch import Tensor

from reale import settings as shared
from reale.backends.counting import Scorer, best_of, count_compiled, count_in_tensors
from reale.backends.losses import check_loss
from reale.data.facts import Dataset, Facts, Vocabulary, spans
from reale.data.index import FactIndex, standard_queries
from reale.data.queries import pose_queries
from reale.engine.progress import Progress
from reale.engine.training import Session
from reale.errors import NonFiniteError
from reale.models.base import Model, Shape
from reale.models.reale import ReAlE
from reale.models.rolenet import RoleNet
from reale.predictors import reversal
from reale.predictors.base import AsModule, Predictor
from reale.predictors.embedding import Embedding
from reale.predictors.ensemble import Ensemble
from reale.predictors.growth import copy_into_larger, place_entities
from reale.predictors.rules import Rules
from reale.propagation.evidence import FEATURES as PROPAGATION_FEATURES
from reale.propagation.evidence import LEAST_FAR_SHARE, Propagation, far_share
from reale.rules.combiner import Combiner, Shortlists
from reale.rules.evidence import RuleSet
from reale.rules.features import FEATURES, TINY, describe
from reale.rules.likeness import Likeness, unit_vectors

EMBEDDINGS: dict[str, type[Model]] = {"rolenet": RoleNet, "reale": ReAlE}
MEMBERS = 2  # of the ensemble. It gains more than longer training does
PROPAGATION = "propagation."  # before the names of its weights
SHORTLIST = 100
BELOW_SHORTLIST = -100.0
FEWEST_FITTED_FACTS, MOST_FITTED_FACTS = 100, 15_000
MOST_CHECKED_FACTS, MOST_JUDGED_FACTS = 1000, 5000  # of the rest
MOST_FACTS_TO_CHOOSE_AN_EPOCH = 25_000  # ranking more would grow with the square of the data


class Shortlisted(NamedTuple):
    chances: Tensor  # [queries, entities], and 0 for the training facts
    candidates: Tensor  # [queries, size]: the best of them
    lists: Shortlists
    known: tuple[Tensor, ...]  # where the training facts are in `chances`


class Hybrid(Predictor):
    """Rules and an embedding, each learned from the training facts alone.

        chance(x) = softmax(embedding's scores)(x) + (the rules' best confidence + a tenth of their second best)²
                    + its chance by messages from the query, if the data calls for them
        score(x) = log softmax over the 100 best of (log chance(x) + combiner(evidence for x))

    The other candidates follow by chance, and a training fact scores 0. The combiner is fitted on four fifths of the
    validation facts, and the run's validation metrics come from the rest.
    """

    revision = 1
    needs_validation = True

    class Settings(Rules.Settings):
        """Any further setting is the embedding's."""

        model_config = ConfigDict(extra="allow")
        embedding: Literal["rolenet", "reale"] = "rolenet"
        combiner: bool = True
        propagation: bool = True  # on data where many answers are far from their query
        effort: Literal["normal", "high"] = "normal"

        @property
        def has_ensemble(self) -> bool:
            return (self.effort, self.embedding) == ("high", "rolenet")

        @property
        def training(self) -> shared.Settings:
            return EMBEDDINGS[self.embedding].Settings.restore(self.model_extra or {})

        @model_validator(mode="after")
        def _suit_the_embedding(self) -> Self:
            check_loss(EMBEDDINGS[self.embedding], self.training)
            return self

        def idle(self) -> dict[str, str]:
            return self.training.idle()

        def resolved(self) -> dict[str, Any]:
            listed = super().resolved() | self.training.resolved()
            return {key: value for key, value in listed.items() if (key, value) not in shared.UNLISTED_DEFAULTS.items()}

    model: Model
    propagation: Propagation | None = None

    def __init__(self, facts: Facts, vocabulary: Vocabulary, settings: Settings) -> None:
        super().__init__(facts, vocabulary, settings)
        shape, kind, steps = Shape.of(vocabulary), EMBEDDINGS[settings.embedding], settings.training
        self.embedding = Ensemble(shape, steps, MEMBERS) if settings.has_ensemble else Embedding(kind(shape, steps))
        self.model, self.rules = self.embedding.model, Rules(facts, vocabulary, settings)
        self.combiner = Combiner(shape.role_count, FEATURES + reversal.FEATURES * settings.has_ensemble)
        self.module = AsModule(self, embedding=self.model, combiner=self.combiner)

    @property
    def rule_set(self) -> RuleSet:
        return self.rules.rule_set

    @cached_property
    def likeness(self) -> Likeness:
        return Likeness(self.rules.graph)

    def _add_propagation(self) -> Propagation:
        self.propagation = Propagation(shape := self.model.shape, self.settings.effort)
        self.combiner = Combiner(shape.role_count, len(self.combiner.mean) + PROPAGATION_FEATURES).to(self.model.device)
        self.module.add_module("combiner", self.combiner)
        return self.propagation

    def weights(self) -> dict[str, Tensor]:
        further = self.propagation.network.state_dict(prefix=PROPAGATION) if self.propagation else {}
        return super().weights() | self.rules.weights() | further

    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        self.rules.load_weights(weights)
        further = {name.removeprefix(PROPAGATION): weights[name] for name in weights if name.startswith(PROPAGATION)}
        if further:
            with torch.random.fork_rng(devices=[]):
                self._add_propagation().network.load_state_dict(further)
        super().load_weights({name: weights[name] for name in weights if not name.startswith(("rules", PROPAGATION))})

    @torch.no_grad()
    def _shortlister(self) -> Callable[[Facts, np.ndarray], Shortlisted]:
        embedding, rule_set, graph, likeness = self.embedding.scorer(), self.rule_set, self.rules.graph, self.likeness
        units, size = unit_vectors(self.model.entity_vectors().cpu().numpy()), min(SHORTLIST, graph.entity_count)
        role_rows = self.model.shape.role_rows().numpy()

        def on_device(*arrays: np.ndarray | Tensor) -> tuple[Tensor, ...]:
            return tuple(torch.as_tensor(array, device=embedding.device) for array in arrays)

        def shortlist(queries: Facts, position: np.ndarray) -> Shortlisted:
            """Rows of scores stay on the embedding's device. Only proposals go there, and shortlists come back."""
            queries, position = standard_queries(queries, position, graph.schema)
            evidence, answers = rule_set.evidence(queries, position), graph.answers(queries, position)
            known, proposed = on_device(*answers), on_device(*evidence.cells)
            logits = embedding.score(queries, position)
            if not logits.sum().isfinite():
                raise NonFiniteError
            logits[known] = torch.finfo(logits.dtype).min
            chances = logits.softmax(1).clamp_(min=TINY)
            chances[known] = 0
            gains = [(proposed, on_device(evidence.strength**2)[0])]
            if reached := self.propagation and self.propagation.reach(graph, queries, position):
                gains.append((on_device(*reached.cells), on_device(reached.chances)[0]))
            best, own_prior = _raise_and_choose(chances, gains, size)
            own_logits = logits.gather(1, best).cpu()

            candidates, counts = best.cpu().numpy(), np.bincount(answers[0], minlength=len(queries))
            sums = evidence.of(candidates, graph.entity_count)
            alike = likeness.describe(units, queries, position, candidates)
            features = describe(graph, queries, position, candidates, sums, own_logits, own_prior, counts, alike)
            if isinstance(self.embedding, Ensemble):
                features = torch.cat([features, reversal.describe(self.embedding.model, queries, position, best)], -1)
            features = torch.cat([features, reached.describe(candidates)], -1) if reached else features
            start = chances.gather(1, best).clamp(min=TINY).log()
            lists = Shortlists(*on_device(role_rows[queries.relation, position], start, features))
            return Shortlisted(chances, best, lists, known)

        return shortlist

    def scorer(self) -> Scorer:
        shortlist = self._shortlister()

        @torch.no_grad()
        def score(queries: Facts, position: np.ndarray) -> Tensor:
            chances, best, lists, known = shortlist(queries.trimmed(), position)
            leaders = self.combiner(lists).log_softmax(1).clamp(BELOW_SHORTLIST + 2, -TINY)
            scores = chances.log_().add_(BELOW_SHORTLIST).scatter_(1, best, leaders)
            scores[known] = 0
            return scores

        count = count_compiled if self.model.device.type == "cpu" else count_in_tensors
        return Scorer(score, self.model.shape.entities, self.model.device, count, needs_host=True)

    def score_facts(self, facts: Facts) -> np.ndarray:
        return self.rules.with_known_facts_judged(facts, super().score_facts, np.log)

    def fit(self, dataset: Dataset, session: Session) -> Progress:
        splits = dict(dataset.splits)
        if valid := splits.get("valid"):
            splits["valid"] = valid[:: math.ceil(len(valid) / MOST_FACTS_TO_CHOOSE_AN_EPOCH)]
        progress = self.embedding.fit(replace(dataset, splits=splits), session)
        if progress.failure:
            return progress
        torch.manual_seed(session.seed)
        self.rules.mine(session.shows_progress)
        if self.settings.propagation and far_share(self.rules.graph, self.model.shape) >= LEAST_FAR_SHARE:
            self._add_propagation().fit(self.rules.graph, session.seed, session.shows_progress)
        try:
            judged = self.fit_on_validation(valid) if valid else None
            progress.valid = self.validate(judged, dataset, session)
        except NonFiniteError as error:
            progress.fail(str(error))
        return progress

    def _parts_of(self, valid: Facts) -> tuple[Facts, Facts]:
        """The facts to fit the combiner on, and the rest."""
        size = min(len(valid) * 4 // 5, MOST_FITTED_FACTS)
        if size < FEWEST_FITTED_FACTS or not self.settings.combiner:
            return valid[:0], valid
        fitted, rest = (valid[rows] for rows in np.split(np.random.default_rng(0).permutation(len(valid)), [size]))
        return fitted, rest[~FactIndex(fitted, self.vocabulary).contains(rest)]

    def fitted_on(self, valid: Facts) -> Facts:
        return self._parts_of(valid)[0]

    def fit_on_validation(self, valid: Facts) -> Facts:
        fitted, rest = self._parts_of(valid)
        if not (fitted and rest):
            return rest
        lists, is_answer = self._examples(fitted)
        if len(is_answer):
            self.combiner.fit(lists, is_answer)
            self.combiner.withdraw_unless_better(*self._examples(rest[:MOST_CHECKED_FACTS]))
        return rest[:MOST_JUDGED_FACTS]

    def relearned(self, facts: Facts, session: Session) -> Predictor:
        self.embedding.relearned(facts, session)
        return self._with_rules(self.rules.extended(facts, self.vocabulary))

    def extended(self, facts: Facts, vocabulary: Vocabulary) -> Predictor:
        """The rules and counts take the new facts in. Of the embedding, only the vectors of new entities change."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            hybrid = self._with_rules(self.rules.extended(facts, vocabulary))
            is_new = hybrid.rules.graph.degree > 0
            is_new[: len(self.vocabulary.entities)] &= self.rules.graph.degree == 0
            if is_new.any():
                place_entities(hybrid.model, facts, is_new)
        return hybrid

    def _with_rules(self, rules: Rules) -> "Hybrid":
        hybrid = Hybrid(rules.facts, rules.vocabulary, self.settings)
        hybrid.rules = rules
        if self.propagation:
            network = hybrid._add_propagation().network
            copy_into_larger(self.propagation.network, network, self.model.shape, hybrid.model.shape)
        copy_into_larger(self.module, hybrid.module.to(self.model.device).eval(), self.model.shape, hybrid.model.shape)
        return hybrid

    def _examples(self, facts: Facts) -> tuple[Shortlists, Tensor]:
        """The shortlists that hold an answer, and which of their candidates are answers."""
        shortlist, queries = self._shortlister(), pose_queries(facts, facts, self.vocabulary)

        @torch.no_grad()
        def examples(rows: slice) -> list[Tensor]:
            chances, best, lists, _ = shortlist(queries.facts[rows], queries.position[rows])
            index, query = spans(queries.answer_starts[:-1][rows], queries.answer_starts[1:][rows])
            is_answer = torch.zeros_like(chances, dtype=torch.bool)
            is_answer[query, queries.answers[index]] = True
            is_answer = is_answer.gather(1, best) & (chances.gather(1, best) > 0)
            halved = lists._replace(features=lists.features.half())  # they take most of a run's memory
            return [tensor[is_answer.any(1)] for tensor in (*halved, is_answer)]

        parts = list(self.rules.scorer().map(examples, len(queries.facts)))
        *lists, is_answer = (torch.cat(column) for column in zip(*parts, strict=True))
        return Shortlists(*lists), is_answer


def _raise_and_choose(
    chances: Tensor, gains: list[tuple[tuple[Tensor, ...], Tensor]], size: int
) -> tuple[Tensor, Tensor]:
    """Add each gain to its cells, unless they are known answers. Returns the best, and their chances before."""
    priors = [chances[cells] for cells, _ in gains]
    for (cells, gain), prior in zip(gains, priors, strict=True):
        chances[cells] = (chances[cells] + gain * (prior > 0)).float()
    best, raised = best_of(chances, size), [chances[cells] for cells, _ in gains]
    for (cells, _), prior in zip(gains, priors, strict=True):
        chances[cells] = prior  # for a moment, which saves a copy of every row
    before = chances.gather(1, best).cpu()
    for (cells, _), values in zip(gains, raised, strict=True):
        chances[cells] = values
    return best, before
