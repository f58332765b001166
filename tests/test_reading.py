import csv
import datetime
import gzip
import io
import random
import unicodedata

import openpyxl
import pytest
from helpers import labelled, write_facts

from reale.data.loading import load_dataset
from reale.data.reading import EXACT_TABS, FileFormat
from reale.data.saving import save_dataset
from reale.data.split import split_dataset, training_data
from reale.errors import RealeError
from reale.statistics import describe

FACTS = [("sold", "drew", "alex", "book"), ("buyer", "alex", "book"), ("sold", "mike", "sam", "tv"), ("new", "tv")]
AWKWARD = [
    "NA",
    "null",
    "nan",
    "007",
    "7",
    "7.0",
    "1e5",
    '"Weird Al',
    "=1+1",
    "Zoë",
    "東京",
    "a, b",
    'say "x"',
    '"x"',
    "A",
    "a",
]


def text(separator="\t", facts=FACTS, end="\n"):
    return "".join(separator.join(fact) + end for fact in facts)


@pytest.fixture
def read(tmp_path):
    def read(content, name="facts.txt", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return labelled(load_dataset(tmp_path / name, FileFormat(**options)), "all")

    return read


PADDED = [fact + ("",) * (6 - len(fact)) for fact in FACTS]
SAME_FACTS = {
    **{f"separator {separator!r}": text(separator) for separator in ["\t", ",", ";", "|", " ", "   ", ", ", " \t "]},
    "quoted cells": text(",", [[f'"{cell}"' for cell in fact] for fact in FACTS]),
    "quoted tab cells": text("\t", [[f'"{cell}"' for cell in fact] for fact in FACTS]),
    "crlf": text(end="\r\n"),
    "cr": text(end="\r"),
    "byte-order mark": "\ufeff" + text(),
    "blank lines": "\n \n" + text(end="\n\n"),
    "no final newline": text().strip(),
    "padded": text(",", PADDED) + ",,,,,\n",
    "padded tabs": text("\t", PADDED),
    "margin": text(",", [("", *fact) for fact in FACTS]),
    "header": "Relation\te1\te2\te3\n" + text(),
    "title and header": "Our sales\n\nPREDICATE,a,b,c\n" + text(","),
    "repeated header": "relation,a\n" + text(",", FACTS[:2]) + "relation,a\n" + text(",", FACTS[2:]),
    "relation in column 2": "head,relation,tail\n" + text(",", [(b, a, *rest) for a, b, *rest in FACTS]),
    "one cell": text() + "sold",
    "row ids": text("\t", [(f"instance{i}", *fact) for i, fact in enumerate(FACTS)]),
    "shuffled frame index": ",relation,a,b,c\n" + text(",", [(str(9 - i), *fact) for i, fact in enumerate(FACTS)]),
}


@pytest.mark.parametrize("form", SAME_FACTS)
def test_ordinary_forms_give_the_same_facts(read, form):
    assert read(SAME_FACTS[form]) == FACTS


def test_a_workbook_gives_its_cells_as_they_were_typed(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Sales"], [], ["relation", "who"], ["r", 7, "007", 2.5, True, datetime.date(2020, 1, 2)], ["s", "NA"]]:
        book.active.append([None, *row])
    book.save(tmp_path / "a.xlsx")
    assert labelled(load_dataset(tmp_path / "a.xlsx"), "all") == [
        ("r", "7", "007", "2.5", "TRUE", "2020-01-02"),
        ("s", "NA"),
    ]
    book.active["C5"], book.active["D5"] = None, "late"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(RealeError, match="line 5: an empty cell"):
        load_dataset(tmp_path / "a.xlsx")


def test_a_workbook_s_only_table_is_found_and_several_need_a_choice(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Some notes"])
    book.create_sheet("old").append(["r", "a"])
    book.save(tmp_path / "a.xlsx")
    assert labelled(load_dataset(tmp_path / "a.xlsx"), "all") == [("r", "a")]
    book.create_sheet("new").append(["s", "b"])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(RealeError, match=r"old, new\. Choose one with --sheet"):
        load_dataset(tmp_path / "a.xlsx")
    assert labelled(load_dataset(tmp_path / "a.xlsx", FileFormat(sheet="new")), "all") == [("s", "b")]


def test_gzip_and_a_named_encoding(read):
    assert read(gzip.compress(text().encode()), "facts.tsv.gz") == FACTS
    assert read("r\tZoë\n".encode("cp1252"), encoding="cp1252") == [("r", "Zoë")]


def test_what_is_skipped_is_reported_by_line(read, caplog):
    read("Title\nrelation\ta\n" + text() + "stray\n")
    assert "line 1, 2: skipped the header" in caplog.text and "line 7: skipped a row with one cell" in caplog.text


@pytest.mark.parametrize("separator", "\t,;|")
def test_awkward_labels_stay_as_typed(read, separator):
    generator, buffer = random.Random(separator), io.StringIO()
    facts = [(f"r{arity}", *generator.choices(AWKWARD, k=arity)) for arity in generator.choices([1, 2, 5, 32], k=80)]
    csv.writer(buffer, delimiter=separator).writerows(facts)
    assert read(buffer.getvalue()) == facts


def test_a_lone_quote_in_a_tab_file_is_a_character_and_unicode_is_composed(read):
    assert read('r\t"Weird Al\t' + unicodedata.normalize("NFD", "Zoë")) == [("r", '"Weird Al', "Zoë")]


def test_saved_data_reads_back_exactly(tmp_path):
    facts = [("isa", "relation", label) for label in AWKWARD]
    with (tmp_path / "train.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(facts)
    save_dataset(load_dataset(tmp_path, FileFormat(header=False)), tmp_path / "out")
    assert labelled(load_dataset(tmp_path / "out", EXACT_TABS), "train") == facts


def test_tables_without_a_relation_column_need_an_option(read):
    table = "seller,buyer,item\n" + text(",", [(f"p{i * 7 % 30}", f"p{i}", "tv") for i in range(30)])
    with pytest.raises(RealeError, match=r"--relation NAME.*--relation-column"):
        read(table)
    assert read(table, relation="sold", header=True)[1] == ("sold", "p7", "p1", "tv")
    triples = "ann,knows,bo\nbo,knows,cy\ncy,likes,ann\n"
    with pytest.raises(RealeError, match="looks like entities"):
        read(triples)
    assert read(triples, relation_column=2)[2] == ("likes", "cy", "ann")


def test_unknown_column_names_are_not_read_as_a_fact(read):
    with pytest.raises(RealeError, match=r"line 1.*--header"):
        read("verb,who,what\n" + text(",", [("has", f"p{i % 5}", f"t{i % 7}") for i in range(30)]))


def test_a_name_at_two_arities_is_two_relations(read, caplog):
    assert read("r\ta\tb\nr\ta\tb\tc\nr\tb\ta\n") == [("r/2", "a", "b"), ("r/3", "a", "b", "c"), ("r/2", "b", "a")]
    assert "r/2 (2 facts) and r/3 (1 facts)" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("r\ta\tb\nr\t\tb\n", "line 2: an empty cell"),
        ("r,a,b\n,a,b\n", "line 2: an empty cell"),
        ('r,a,b\nr,"Weird Al,b\nr,c,d\n', "line 2: a quote"),
        ('r,a,b\nr,"Weird Al,b', "line 2: a quote"),
        ('r\ta\nr\t"two\tparts"\n', "line 2: quotes seem"),
        ('r\t"two\nlines"\tb\n', "line 2: quotes seem"),
        ("r\ta\n" + "r" + "\te" * 33, "line 2: 33 entities"),
        ("r\t" + "e" * 200_000, "line 1: longer than"),
        ("one\ntwo\nthree\n", "one cell, like most rows"),
        ("\n\n", "holds no facts"),
        ("relation,a,b\n", "holds no facts"),
        ("r\tZoë\n".encode("cp1252"), "--encoding"),
        ("r\ta\n".encode("utf-16-le"), "--encoding"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_input_is_named(read, content, message):
    with pytest.raises(RealeError, match=f"facts.txt.*{message}"):
        read(content)


def test_a_short_test_file_keeps_relations_that_happen_to_count_up(tmp_path):
    facts = [("r1", "a", "b"), ("r2", "b", "c")]
    write_facts(tmp_path / "train.txt", facts * 2)
    write_facts(tmp_path / "test.txt", facts)
    assert labelled(load_dataset(tmp_path), "test") == facts


def test_a_folder_must_be_unambiguous(tmp_path):
    with pytest.raises(RealeError, match="no training file"):
        load_dataset(tmp_path)
    write_facts(tmp_path / "train.txt", FACTS)
    write_facts(tmp_path / "Train.tsv", FACTS)
    with pytest.raises(RealeError, match="several train files"):
        load_dataset(tmp_path)


def test_repeats_overlaps_and_unseen_entities_are_counted_and_kept(tmp_path):
    write_facts(tmp_path / "train.txt", FACTS + FACTS[:1])
    write_facts(tmp_path / "test.txt", [FACTS[1], ("new", "car"), ("new", "car")])
    assert describe(load_dataset(tmp_path)) == {
        "entities": 7,
        "relations": 3,
        "facts": {"train": 5, "test": 3},
        "facts_by_arity": {"1": 3, "2": 2, "3": 3},
        "queries": {"train": 12, "test": 4},
        "repeated_facts": {"train": 1, "test": 1},
        "facts_also_in_train": {"test": 1},
        "entities_not_in_train": {"test": 1},
    }


@pytest.mark.parametrize("seed", range(5))
def test_one_file_splits_into_disjoint_parts_with_every_label_in_train(tmp_path, seed):
    generator = random.Random(seed)
    facts = [
        (f"r{n}", *(f"e{generator.randrange(150)}" for _ in range(n))) for n in generator.choices([1, 2, 3], k=300)
    ]
    dataset = training_data(load_dataset(write_facts(tmp_path / "a.txt", facts)), seed)
    train, valid, test = (labelled(dataset, split) for split in dataset.splits)
    assert sorted(train + valid + test) == sorted(set(facts)) and len(valid) == len(test) == round(len(set(facts)) / 10)
    assert {label for fact in train for label in fact} == {label for fact in facts for label in fact}
    reordered = load_dataset(write_facts(tmp_path / "b.txt", facts[::-1]))
    assert training_data(reordered, seed).digest() == dataset.digest() != training_data(reordered, seed + 1).digest()


def test_sparse_data_cannot_be_split(tmp_path):
    with pytest.raises(RealeError, match="cannot hold any facts out"):
        split_dataset(load_dataset(write_facts(tmp_path / "a.txt", FACTS)), 0)
