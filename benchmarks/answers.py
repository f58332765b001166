"""How far a default run's answers can be trusted, on the test facts of its data.

reale train DATA --out RUN
python benchmarks/answers.py RUN
"""

import logging
import sys
from dataclasses import replace

import numpy as np
from speed import seconds

import reale
from reale.data.facts import Facts

BINS, SAMPLED_FACTS = 10, 50


def calibration_error(probability, is_true):
    bins = np.minimum(probability * BINS, BINS - 1).astype(int)
    return np.abs(np.bincount(bins, probability - is_true)).sum() / len(probability)


def report_probabilities(run, tested, true):
    places = [(fact, place) for fact in tested for place in range(1, len(fact))]
    queries = [(*fact[:place], None, *fact[place + 1 :]) for fact, place in places]
    for any_kind in (True, False):
        answers = reale.predict_many(run, queries, exclude="train", any_kind=any_kind)
        pairs = zip(answers["query"], answers["entity"], strict=True)
        facts = [tuple(entity if label is None else label for label in queries[query]) for query, entity in pairs]
        is_true, is_first = np.array([fact in true for fact in facts]), ~answers["query"].duplicated().to_numpy()
        print(f"true among the first ten, with any_kind={any_kind}: {is_true.mean():.4f}")
    for name, rows in {"first answers": is_first, "first ten": slice(None)}.items():
        print(f"calibration error of the {name}: {calibration_error(answers['probability'][rows], is_true[rows]):.3f}")


def report_discoveries(run, true):
    blind = replace(run, dataset=replace(run.dataset, splits={"train": run.learned}))
    found = []
    duration = seconds(lambda: found.extend(tuple(fact) in true for fact in reale.discover(blind, top=1000)["fact"]))
    print(f"discover: {duration:.1f} s; held out are {np.mean(found[:100]):.2f} of 100, {np.mean(found):.2f} of 1,000")


def report_audit(run):
    """One entity in each of some new facts is replaced by another of its role."""
    random, train = np.random.default_rng(0), run.learned
    wrong = train[random.permutation(len(train))[:SAMPLED_FACTS]]
    for relation, row, arity in zip(wrong.relation, wrong.entities, wrong.arity, strict=True):
        position = random.integers(arity)
        row[position] = random.choice(train.entities[train.relation == relation, position])
    planted = run.dataset.vocabulary.labels_of(wrong[~run.index.contains(wrong)])
    hundredth = len(run.dataset.known("all")) // 100
    larger, found = reale.add(run, planted), []
    duration = seconds(lambda: found.extend(reale.audit(larger, hundredth)["fact"]))
    print(f"audit: {duration:.1f} s; {sum(fact in planted for fact in found)} of {len(planted)} in the top 1%")


def report_open_queries(run, tested, true):
    sample = [fact for fact in tested if len(fact) > 3]
    sample = sample[:: max(1, len(sample) // SAMPLED_FACTS)]
    hits = {"two open positions": [], "an open relation": []}
    for fact in sample:
        pairs = reale.predict(run, (*fact[:-2], None, None), exclude="train")["entities"]
        hits["two open positions"].append(any((*fact[:-2], *pair) in true for pair in pairs))
        relations = reale.predict(run, (None, *fact[1:]), exclude="train", top=1)["relation"]
        hits["an open relation"].append((relations[0], *fact[1:]) in true)
    print(
        "a true fact in the first ten with two open positions: {:.2f}; first with an open relation: {:.2f}".format(
            *map(np.mean, hits.values())
        )
    )


if __name__ == "__main__":
    logging.disable()
    run = reale.load(sys.argv[1])
    names, splits = run.dataset.vocabulary, run.dataset.splits
    tested = list(map(tuple, names.labels_of(splits["test"])))
    true = set(map(tuple, names.labels_of(Facts.concatenate([splits["valid"], splits["test"]]))))
    report_probabilities(run, tested, true)
    report_discoveries(run, true)
    report_audit(run)
    report_open_queries(run, tested, true)
