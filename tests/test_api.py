import numpy as np
import pandas as pd
import pytest
import torch
from helpers import SMALL, labelled

import reale

FACTS = [("sold", "drew", "alex", "book"), ("buyer", "alex", "7")]


@pytest.fixture
def run(toy_folder):
    return reale.train(toy_folder, model="reale", epochs=30, **SMALL)


@pytest.mark.parametrize(
    "data",
    [
        FACTS,
        iter(FACTS),
        pd.DataFrame([FACTS[0], ("buyer", "alex", 7.0, np.nan)]),
        pd.DataFrame({"a": ["drew", "alex"], "Relation": ["sold", "buyer"], "b": ["alex", 7], "c": ["book", None]}),
    ],
)
def test_tuples_and_frames_give_the_same_facts(data):
    assert labelled(reale.read(data), "all") == FACTS


def test_a_row_that_equals_a_frame_s_column_numbers_is_a_fact(caplog):
    assert labelled(reale.read(pd.DataFrame([[0, 1, 2], [0, 2, 1]])), "all") == [("0", "1", "2"), ("0", "2", "1")]
    assert not caplog.text


def test_a_frame_of_one_relation_and_a_dict_of_splits():
    frame = pd.DataFrame({"seller": ["drew"], "buyer": ["alex"], "item": ["book"]})
    assert labelled(reale.read({"test": frame, "train": frame}, relation="sold"), "test") == FACTS[:1]


@pytest.mark.parametrize(
    ("data", "message"), [(["sold drew"], "a fact is"), ({"tarin": FACTS}, "splits"), ([], "no facts")]
)
def test_bad_data_is_explained(data, message):
    with pytest.raises(reale.RealeError, match=message):
        reale.read(data)


def test_predicted_ranks_are_the_evaluated_ones_under_the_same_filter(run):
    with torch.no_grad():
        run.model.entities[10:20] = run.model.entities[20:30]  # for ties
    known, ranks = {fact for split in run.dataset.splits for fact in labelled(run.dataset, split)}, []
    for fact in labelled(run.dataset, "test")[:12]:
        for position in range(1, len(fact)):
            answers = reale.predict(
                run, (*fact[:position], None, *fact[position + 1 :]), top=99, exclude=known - {fact}
            )
            ranks.append(answers.set_index("entity")["rank"][fact[position]])
    assert ranks == reale.ranks(run)["rank"][: len(ranks)].tolist()


def test_exclude_leaves_out_the_known_answers_of_those_splits(run):
    facts = {split: set(labelled(run.dataset, split)) for split in run.dataset.splits}
    queries = [(*fact[:-1], "?") for fact in sorted(facts["test"])]
    for exclude, hidden in {"all": set.union(*facts.values()), "train": facts["train"], "none": set()}.items():
        answers = reale.predict_many(run, queries, top=99, exclude=exclude).groupby("query")["entity"].agg(set)
        assert answers.tolist() == [
            {e for e in run.dataset.vocabulary.entities if (*query[:-1], e) not in hidden} for query in queries
        ]


def test_results_are_frames_and_the_model_is_an_ordinary_module(run):
    assert list(reale.evaluate(run, by="arity").index) == ["all", "2", "3"]
    assert reale.embeddings(run).shape == (40, 40) and reale.embeddings(run).index[0] == "e0"
    assert reale.predict_many(run, []).empty and reale.score(run, []).empty
    run.model(torch.tensor([0]), torch.tensor([[1, 2]])).sum().backward()
    assert all(parameter.grad is not None for parameter in run.model.parameters())


def test_a_name_at_several_arities_is_found_by_its_arguments():
    run = reale.separate([("r", "a", "b"), ("r", "a", "b", "c")])
    assert reale.score(run, [("r", "a", "b"), ("r/3", "a", "b", "c")])["score"].min() > 0.75
    assert reale.evaluate(run, [("r", "a", "b")], "train", holdout=False)["mrr"]["all"] == 1
    with pytest.raises(reale.RealeError, match="arity 2 or 3"):
        reale.score(run, [("r", "a")])
