"""Files that are easy to misread give the right facts, or a message that names the cause."""

import random
import re
import zipfile

import openpyxl
import pandas as pd
import pytest
from helpers import labelled, write_facts

import reale
from reale.data.inputs import table_of
from reale.data.reading import EXACT_TABS, FileFormat, read_facts
from reale.data.saving import save_dataset
from reale.errors import RealeError

SALES = [("sold", "drew", "alex", "book"), ("sold", "mike", "sam", "tv"), ("bought", "alex", "drew", "book")]
TRIPLES = [(f"user{i * 7 % 11}", ["likes", "owns"][i % 2], f"item{i % 5}") for i in range(30)]
BINARY = [(relation, head, tail) for head, relation, tail in TRIPLES]
HOMES = [(str(i + 1), ["Lima", "Graz", "Oslo"][i % 3]) for i in range(12)]
VISITS = [(["north", "south"][i % 2], ["bo", "cy", "di"][i % 3], ["tv", "pen"][i // 6]) for i in range(12)]


def text(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


def under(relation, rows):
    return [(relation, *row) for row in rows]


@pytest.fixture
def read(tmp_path):
    def read(content, name="facts.txt", **options):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return labelled(reale.read(tmp_path / name, **options), "all")

    return read


COUNTING_HEADS = [("u1", "likes", "tea"), ("u2", "likes", "jam")]
NUMBERED_SALES = [(str(i), *fact[1:]) for i, fact in enumerate(SALES)]
READ = {
    "triples": (text(TRIPLES), {"format": "triples"}, BINARY),
    "facts after all": (text(TRIPLES), {"format": "facts"}, TRIPLES),
    "triples with a header": ("subject,rel,object\n" + text(TRIPLES), {"format": "triples"}, BINARY),
    "a header and a relation column": ("s,p,o\n" + text(TRIPLES), {"relation_column": 2}, BINARY),
    "triples in a named order": ("object,subject,rel\ntea,ann,likes", {"format": "triples"}, [("likes", "ann", "tea")]),
    "triples with ids": (text((str(i), *row) for i, row in enumerate(TRIPLES)), {"format": "triples"}, BINARY),
    "heads that count up": (text(COUNTING_HEADS), {"format": "triples"}, [(b, a, c) for a, b, c in COUNTING_HEADS]),
    "named heads that count up": ("head,relation,tail\nu1,r,a\nu2,r,a", {}, [("r", "u1", "a"), ("r", "u2", "a")]),
    "keys": (text(HOMES), {"relation": "in"}, under("in", HOMES)),
    "keys and a header": ("customer,city\n" + text(HOMES), {"relation": "in"}, under("in", HOMES)),
    "keys called id": ("id,town\n" + text(HOMES), {"relation": "in", "header": True}, under("in", HOMES)),
    "named keys": ("lot,a,b,c\n" + text(NUMBERED_SALES), {"relation": "r", "header": True}, under("r", NUMBERED_SALES)),
    "named ids": ("id,a,b,c\n1,x,y,z\n2,y,x,z", {"relation": "r", "header": True}, under("r", ["xyz", "yxz"])),
    "kept ids": (text(NUMBERED_SALES), {"relation": "r", "row_ids": False}, under("r", NUMBERED_SALES)),
    "dropped ids": ("7,new,tv\n3,new,pen", {"row_ids": True}, [("new", "tv"), ("new", "pen")]),
    "comments": ('# ours, "2024\n' + text(SALES[:1]) + "% a, b\n// c, d\n" + text(SALES[1:]), {}, SALES),
    "comments between spaces": ("# a relation and its entities\n" + text(SALES, " "), {}, SALES),
    "a header as a comment": ("# head,relation,tail\n" + text(TRIPLES), {}, BINARY),
    "a title over a header": ("Sales, 2024\nrelation,a,b,c\n" + text(SALES), {}, SALES),
    "a title over a promised header": ("Sales, 2024\nverb,a,b,c\n" + text(SALES), {"header": True}, SALES),
    "a title as wide as the table": (
        "Homes, 2024\nwho,where\n" + text(HOMES),
        {"relation": "in", "header": True},
        under("in", HOMES),
    ),
    "brackets": ("% ours\nsold(drew, alex, book).\n\nsold(mike,sam,tv)\nbought( alex, drew, book ). % new", {}, SALES),
    "brackets and quotes": (
        """lives in("Lee, Ann", 'it''s', Paris (Texas), O'Neil).""",
        {},
        [("lives in", "Lee, Ann", "it's", "Paris (Texas)", "O'Neil")],
    ),
    "brackets in a column": ("f(x)\ng(y)", {"relation": "r"}, [("r", "f(x)"), ("r", "g(y)")]),
    "brackets in a label": ("born ann Paris_(Texas)", {}, [("born", "ann", "Paris_(Texas)")]),
    "a first fact unlike the rest": ("born in,zed,1990\n" + text(SALES), {}, [("born in", "zed", "1990"), *SALES]),
    "a last fact unlike the rest": (text(SALES) + "human,zed", {}, [*SALES, ("human", "zed")]),
    "facts about one entity": (
        "age,al,7\njob,al,vet\npet,al,cat",
        {},
        [("age", "al", "7"), ("job", "al", "vet"), ("pet", "al", "cat")],
    ),
}
REFUSED = {
    "triples": (text(TRIPLES), {}, "--format triples"),
    "numbered triples": (text((str(i % 9), str(i % 2), str(i % 7)) for i in range(40)), {}, "--format triples"),
    "a few triples": ("ann,knows,bo\nbo,knows,cy", {}, "--format triples"),
    "heads that count up": (text(COUNTING_HEADS), {}, "--row-ids.*--format triples"),
    "a long triple": (text(TRIPLES) + "a,b,c,d", {"format": "triples"}, "line 31: 4 cells"),
    "a table": ("depot,patron,ware\n" + text(VISITS), {}, "line 1: .*header.*--relation NAME"),
    "a short table": ("store,customer,item\n" + text(VISITS[:2]), {}, "line 1: .*header.*--relation NAME"),
    "a table with --header": ("store,customer,item\n" + text(VISITS), {"header": True}, "'store'.*--relation NAME"),
    "a header and a relation": ("depot,patron,ware\n" + text(VISITS), {"relation": "r"}, "line 1: .*Give --header"),
    "a header and a relation column": ("who,did,what\n" + text(TRIPLES), {"relation_column": 2}, "line 1: .*--header"),
    "ids or keys": (text(NUMBERED_SALES), {"relation": "r"}, "--row-ids.*--no-row-ids"),
    "ids that are referred to": ("id,a,boss\n1,x,2\n2,y,2", {"relation": "r", "header": True}, "--no-row-ids"),
    "a title": ("Sales, 2024\n" + text(SALES), {}, "line 1: 'Sales, 2024' looks like a title"),
    "a title between spaces": ("Our sales in March\n" + text(SALES, " "), {}, "line 1: "),
    "a total": (text(SALES) + "Total,3", {}, "line 4: .*a total"),
    "a fact as a comment": (text(SALES) + "#sold,drew,sam,tv", {}, "line 4: '#sold' may start a comment"),
    "a comment or a header": (
        "# a,b\n" + text(HOMES),
        {"relation": "r", "header": True},
        "line 1: .*header or a comment",
    ),
    "a reordered second header": ("relation,a,b\nr,x,y\nrelation,b,a\nr,y,x", {}, "line 3: .*another order"),
    "some brackets": (text(SALES) + "sold(drew, sam, tv).", {}, "line 4: .*opens a bracket"),
    "semicolons in brackets": ("sold(drew; alex; book).", {}, "line 1: .*opens a bracket"),
    "only a header": ("subject,rel,object", {"format": "triples"}, "holds no facts"),
    "a header over one column": ("customer\n1\n2", {"relation": "r"}, "line 1: .*Give --header"),
    "a header over an empty column": ("customer,city\n1,\n2,", {"relation": "r"}, "line 1: .*Give --header"),
    "two facts on a line": ("new(tv).\nnew(pen). new(book).", {}, "line 2: not one fact"),
    "N-Triples": ('<a:ann> <a:name> "Ann Lee"@en .', {"relation_column": 2}, "N-Triples"),
    "Turtle": ("@prefix a: <a:> .\na:ann a:knows a:bo .", {}, "Turtle"),
}


@pytest.mark.parametrize("case", READ)
def test_it_is_read(read, case):
    content, options, facts = READ[case]
    assert read(content, **options) == facts


@pytest.mark.parametrize("case", REFUSED)
def test_it_is_refused(read, case):
    content, options, message = REFUSED[case]
    with pytest.raises(RealeError, match=f"facts.txt.*{message}"):
        read(content, **options)


@pytest.mark.parametrize("data", [TRIPLES, pd.DataFrame(TRIPLES), pd.DataFrame(TRIPLES, columns=["a", "b", "c"])])
def test_triples_in_python(data):
    assert labelled(reale.read(data, format="triples"), "all") == BINARY
    with pytest.raises(RealeError, match="--format triples"):
        reale.read(data)


def test_options_that_cannot_be_met():
    with pytest.raises(RealeError, match="one of facts, triples"):
        reale.read(TRIPLES, format="quads")
    with pytest.raises(RealeError, match="either --format triples or --relation"):
        reale.read(TRIPLES, format="triples", relation="r")


def test_a_folder_of_triples(tmp_path, reale):
    write_facts(tmp_path / "train.txt", TRIPLES)
    write_facts(tmp_path / "test.txt", TRIPLES[:1])
    assert "--format triples" in reale("inspect", tmp_path)[2]
    assert '"relations": 2' in reale("inspect", tmp_path, "--format", "triples", "--json")[1]
    write_facts(tmp_path / "train.txt", [("head", "relation", "tail"), *TRIPLES])
    assert "test.txt: the relations are in column 2" in reale("inspect", tmp_path)[2]


def test_columns_are_matched_by_name(tmp_path):
    frame = pd.DataFrame(SALES, columns=["relation", "seller", "buyer", "item"])
    reordered = frame[["item", "buyer", "relation", "seller"]].rename(columns=str.title)
    frame.to_csv(tmp_path / "train.csv")
    reordered.to_csv(tmp_path / "test.csv", index=False)
    for data in tmp_path, {"train": frame, "test": reordered}:
        assert labelled(reale.read(data), "test") == SALES
    with pytest.raises(RealeError, match=r"test has the columns .*client.* but .*buyer"):
        reale.read({"train": frame, "test": reordered.rename(columns={"Buyer": "client"})})


@pytest.mark.parametrize("header", ["relation,seller,client,item", "predicate,a,b,c", "relation,seller"])
def test_columns_with_other_names_are_matched_by_position(tmp_path, caplog, header):
    (tmp_path / "train.csv").write_text("relation,seller,buyer,item\n" + text(SALES))
    (tmp_path / "test.csv").write_text(f"{header}\n" + text(SALES))
    assert labelled(reale.read(tmp_path), "test") == SALES
    assert "matched by position" in caplog.text


def test_a_query_file_is_read_by_the_training_columns(tmp_path):
    form = FileFormat(relation="sold")
    columns = table_of(pd.DataFrame([SALES[0][1:]], columns=["by", "to", "what"]), form).columns
    assert columns == ("relation", "by", "to", "what")
    for content in "what,by,to\ntv,?,sam", "?,sam,tv":
        (tmp_path / "queries.csv").write_text(content)
        table = read_facts(tmp_path / "queries.csv", form, ["sold"], columns)
        assert [[table.labels[cell] for cell in row] for row in table.cells] == [["sold", "?", "sam", "tv"]]


@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        ("sold,?,al,tv\nsold,drw,?,tv\nbuyer,sam,?", {}, None),
        ("Sold,x,y\nsold,a,b,c\nsold,a,b,d", {}, None),
        ("sold,a,b,c\nsold,b,a,c\nBuyer,zed,car", {}, None),
        ("sold,relation,?,b\n#sold,a,b,?", {}, None),
        ("r1,a,?\nr2,b,?", {}, None),
        ("a,sold,b\nc,sld", {"format": "triples"}, "sold,a,b\nsld,c"),
        ("s,p,o\na,sold,?", {"format": "triples"}, "sold,a,?"),
        ("sold,a,?\nsld,b,?", {"format": "triples"}, None),
        ("sold,a,?", {"relation_column": 4}, None),
        ("sold,a,?", {"relation": "sold"}, None),
        ("sold(a, ?)", {"relation": "sold"}, "sold,a,?"),
        ("ann,x\n2,y\n3,z", {"relation": "sold"}, "sold,ann,x\nsold,2,y\nsold,3,z"),
        ("1,a,?\n2,b,?", {"relation": "sold"}, "sold,1,a,?\nsold,2,b,?"),
    ],
)
def test_doubtful_queries_are_kept(tmp_path, content, options, rows):
    (tmp_path / "queries.csv").write_text(content)
    table = read_facts(tmp_path / "queries.csv", FileFormat(**options), ["sold", "buyer"], queries=True)
    found = [",".join(table.labels[cell] for cell in row[row >= 0]) for row in table.cells]
    assert found == (rows or content).splitlines()


def test_held_out_keys_are_kept_where_train_has_them(tmp_path):
    (tmp_path / "train.csv").write_text("order,seller,buyer,item\n" + text(NUMBERED_SALES))
    (tmp_path / "test.csv").write_text(text(NUMBERED_SALES))
    assert labelled(reale.read(tmp_path, relation="r"), "test") == under("r", NUMBERED_SALES)


def test_a_saved_relation_is_never_taken_for_a_comment(tmp_path):
    facts = [("# of legs", "cat", "4"), ("#tag", "cat", "% off")]
    save_dataset(reale.read({"train": facts}), tmp_path)
    assert labelled(reale.read(tmp_path, **vars(EXACT_TABS)), "train") == facts


def test_workbook_cells_without_a_value_are_named(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("sales")
    for row in SALES[0], (*SALES[1][:3], "#N/A"), (*SALES[2], "=D1"):
        sheet.append([None, *row])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(RealeError, match="sheet 'sales': E2 holds #N/A, F3 holds a formula with no stored value"):
        reale.read(tmp_path / "a.xlsx")


@pytest.mark.parametrize(("stored", "label"), [("7", "7"), ("0", None)])
def test_a_formula_reads_as_its_stored_value_unless_that_is_a_placeholder(tmp_path, stored, label):
    book = openpyxl.Workbook()
    book.active.append(["r", "a", "=3+4"])
    book.save(tmp_path / "a.xlsx")
    with zipfile.ZipFile(tmp_path / "a.xlsx") as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub("<v ?/>|<v></v>", f"<v>{stored}</v>", old.read(name).decode()))
    if label:
        assert labelled(reale.read(tmp_path / "b.xlsx"), "all") == [("r", "a", label)]
    else:
        with pytest.raises(RealeError, match="C1 holds a formula"):
            reale.read(tmp_path / "b.xlsx")


def test_open_document_cells_without_a_value_are_named(tmp_path):
    cells = (
        '<table:table-cell office:value-type="string" table:number-columns-repeated="2"><text:p>a</text:p>'
        '</table:table-cell><table:table-cell table:formula="of:=NA()" office:value-type="string" '
        'office:string-value="" calcext:value-type="error"><text:p>#N/A</text:p></table:table-cell>'
        '<table:table-cell table:formula="of:=[.A1]"/>'
    )
    spaces = " ".join(f'xmlns:{name}="urn:{name}"' for name in ("office", "table", "text", "calcext"))
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:spreadsheet><table:table table:name="s"><table:table-row>'
            f"{cells}</table:table-row></table:table></office:spreadsheet></office:document-content>",
        )
    with pytest.raises(RealeError, match="C1 holds #N/A, D1 holds a formula"):
        reale.read(tmp_path / "a.ods")


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["old", "a"])
    book.create_sheet("shown").append(["new", "b"])
    book["Sheet"].sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    assert labelled(reale.read(tmp_path / "a.xlsx"), "all") == [("new", "b")]
    assert labelled(reale.read(tmp_path / "a.xlsx", sheet="Sheet"), "all") == [("old", "a")]


@pytest.mark.parametrize("seed", range(20))
def test_every_notation_gives_the_same_facts(read, seed):
    generator = random.Random(seed)
    labels = ["ann", "Bo", "7", "1999", "New York", "O'Neil", "f(x)", "東京", "#1", "a.b", "?", "item"]
    facts = [
        (generator.choice(["likes", "owns"]), *generator.choices(labels, k=2)) for _ in range(generator.randint(3, 40))
    ]
    assert read(text(facts, generator.choice("\t,;|"))) == facts
    assert read("".join(f"{relation}({head}, {tail}).\n" for relation, head, tail in facts)) == facts
    assert read(text((head, relation, tail) for relation, head, tail in facts), format="triples") == facts


@pytest.mark.parametrize("seed", range(20))
def test_any_order_of_named_columns_gives_the_same_facts(tmp_path, seed):
    generator = random.Random(seed)
    facts = [(f"r{n}", *generator.choices("uvwxyz", k=n)) for n in [4, *generator.choices([1, 2, 3, 4], k=15)]]
    padded = [fact + (None,) * (5 - len(fact)) for fact in facts]
    frame = pd.DataFrame(padded, columns=["relation", "a", "b", "c", "d"])
    frame.to_csv(tmp_path / "train.csv", index=False)
    frame[generator.sample(list(frame), 5)].to_csv(tmp_path / "test.csv", index=seed % 2 == 0)
    assert labelled(reale.read(tmp_path), "test") == facts
