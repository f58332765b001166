"""Tables as people save them, their keys, and databases."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from table_helpers import music, store, with_gaps

import reale as library
from reale import RealeError

CLEAN = "day,amount,city\n2024-01-02,1234.5,Oslo\n2024-03-25,7,\n2024-11-03,-0.25,São Paulo\n"
PASSWORD = "s3cret-w0rd"


def read(text, tmp_path, **options):
    (tmp_path / "t.csv").write_text(text)
    return library.read(tmp_path / "t.csv", format="table", **options).tables["t"]


def typed(table):
    return pd.DataFrame({name: column.typed() for name, column in table.columns.items()})


@pytest.mark.parametrize(
    "text",
    [
        "day;amount;city\n02.01.2024;1.234,50;Oslo\n25.03.2024;7,0;NA\n03.11.2024;-0,25;São Paulo\n",
        'day,amount,city\n1/2/2024,"$1,234.50",Oslo\n3/25/2024,$7,\n11/3/2024,-$0.25,São Paulo\n',
        "day\tamount\tcity\n02/01/24\t1 234,5\tOslo\n25/03/24\t7\n03/11/24\t−0,25\tSão Paulo\n",
        'day|amount|city\n2 Jan 2024|1234.5|Oslo\n"March 25, 2024"|7|N/A\n2024/11/03 00:00|-.25|São Paulo\n',
        "\ufeffSales by city\n\n" + CLEAN.replace("\n", ",,\r\n") + ",,\nTotal,1241.25,\nFrom our own books\n",
        "```csv\n" + CLEAN.replace(",7,", ",\uff17,").replace("city\n", "city\n,(EUR),\n") + "```\n",
        CLEAN.replace("Oslo\n", "Oslo\nday,amount,city\n"),
    ],
)
def test_other_spellings_give_the_same_values(text, tmp_path):
    expected = typed(read(CLEAN, tmp_path))
    assert expected["amount"].tolist() == [1234.5, 7, -0.25] and expected["day"][1] == pd.Timestamp("2024-03-25")
    pd.testing.assert_frame_equal(typed(read(text, tmp_path)), expected)


@pytest.mark.parametrize(
    ("text", "message", "cure", "first"),
    [
        ("a,b\n01/02/2024,x\n", "line 2: '01/02/2024' in a.*--day-first", {"day_first": True}, pd.Timestamp("2024-02")),
        ("a;b\n1.234;x\n5;y\n", "line 2: '1.234' in a.*--decimal", {"decimal": ","}, 1234),
        ('a,b\n"1,234",x\n5,y\n', "line 2: '1,234' in a.*--decimal", {"decimal": "."}, 1234),
        ("1,x\n2,y\n", "line 1: .*--no-header", {"header": False}, 1),
    ],
)
def test_a_doubt_is_an_error_that_names_its_cure(text, message, cure, first, tmp_path):
    with pytest.raises(RealeError, match=message):
        read(text, tmp_path)
    assert typed(read(text, tmp_path, **cure)).iloc[0, 0] == first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3,4,5\n", "line 3: column 3 has a value"),
        ("a,a\n1,2\n", "two columns called 'a'"),
        ('a,b\n1,"x\n2,y\n', "line 2: a quote"),
        ("a,b\n13/01/2024,x\n01/13/2024,y\n", "line 3: a has the day first"),
        ("a,b\n", "no table with a row"),
        ("\n", "is empty"),
    ],
)
def test_a_broken_table_is_refused(text, message, tmp_path):
    with pytest.raises(RealeError, match=message):
        read(text, tmp_path)


def test_codes_stay_text_and_free_text_is_set_aside(tmp_path, caplog):
    rows = "".join(f'{n:05},{["NA", "DE", "FR"][n % 3]},"note {n}\nand more"\n' for n in range(30))
    columns = read("zip,land,note\n" + rows, tmp_path).columns
    assert [column.style.kind for column in columns.values()] == ["category", "category", "text"]
    assert columns["land"].values.labels.tolist() == ["NA", "DE", "FR"] and "set aside" in caplog.text
    blobs = library.read(pd.DataFrame({"image": [b"\0", None], "tags": [["a"], []]}), format="table")
    assert blobs.describe()["table"]["columns"]["image"] == {"type": "binary", "values": 1, "empty": 1}


def test_every_source_gives_the_same_database(tmp_path):
    tables = music()
    tables["Track"] = with_gaps(tables["Track"], "GenreId")
    store(tables, f"sqlite:///{tmp_path}/music.db")
    with pd.ExcelWriter(tmp_path / "music.xlsx") as book:
        for kind in ("csv", "parquet"):
            (tmp_path / kind).mkdir()
        for name, frame in tables.items():
            frame.to_excel(book, sheet_name=name, index=False)
            frame.to_csv(tmp_path / f"csv/{name}.csv", index=False)
            frame.to_parquet(tmp_path / f"parquet/{name}.parquet")
    expected = library.read(tmp_path / "music.db")
    links = expected.tables["Track"].foreign_keys
    assert list(map(str, links)) == ["AlbumId → Album(AlbumId)", "GenreId → Genre(GenreId)"]
    for source in (tables, *(tmp_path / name for name in ("music.xlsx", "csv", "parquet"))):
        database = library.read(source, format="table")
        assert database.describe() == expected.describe()
        pd.testing.assert_frame_equal(typed(database.tables["Track"]), typed(expected.tables["Track"]))


def test_keys_are_inferred_and_can_be_overruled(reale, tmp_path):
    (tmp_path / "lines.csv").write_text("order_no,line_no,size\n1,1,2\n1,2,1\n2,1,3\n")
    (tmp_path / "returns.csv").write_text("id,order_no,line_no,clerk\n1,1,2,2\n2,2,1,1\n")
    (tmp_path / "staff.csv").write_text("id,name\n1,Ann\n2,Bo\n")

    def links(*options):
        tables = json.loads(reale("inspect", tmp_path, "--format", "table", "--json", *options)[1])
        return tables["lines"]["key"], [link["parent"] for link in tables["returns"]["foreign_keys"]]

    assert links() == (["order_no", "line_no"], ["lines"])  # small numbers alone link nothing
    assert links("--foreign-key", "clerk=staff", "--foreign-key", "returns.order_no,line_no=")[1] == ["staff"]
    assert links("--key", "lines=size") == (["size"], [])
    assert "comes twice" in reale("inspect", tmp_path, "--format", "table", "--key", "lines=order_no")[2]
    assert "key: order_no, line_no" in reale("inspect", tmp_path, "--format", "table")[1]


def test_sqlite_is_only_read(reale, tmp_path):
    assert reale("inspect", f"sqlite:///{tmp_path}/missing.db")[0] == 1 and not list(tmp_path.iterdir())
    (tmp_path / "text.db").write_text("not a database at all, though long enough to have a header" * 9)
    assert "not a database" in reale("inspect", tmp_path / "text.db")[2]
    name = 'a"; DROP TABLE b; --/..'
    with sqlite3.connect(path := tmp_path / "odd? #1.sqlite") as connection:
        pd.DataFrame({"=x": ["=1+1", None, "=1+1", "+44 20"], ":y": list("aaab")}).to_sql(name, connection, index=False)
    connection.close()
    before = path.read_bytes()
    assert reale("fill", path, "--out", tmp_path / "out", "--column", "=x")[0] == 0
    copy = (tmp_path / "out/a_; DROP TABLE b; --_...csv").read_text()
    assert copy == "'=x,:y\n'=1+1,a\n'=1+1,a\n'=1+1,a\n+44 20,b\n" and path.read_bytes() == before


@pytest.fixture
def postgres():
    if not (shutil.which("initdb") or list(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or os.getenv("CI")):
        pytest.skip("needs PostgreSQL's server programs")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port, script = probe.getsockname()[1], Path(__file__).with_name("postgres.sh")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # the server's user must be able to reach it
        subprocess.run([script, "start", folder, str(port), PASSWORD], check=True)
        yield f"postgresql://reale:{PASSWORD}@127.0.0.1:{port}/reale"
        subprocess.run([script, "stop", folder], check=True)


def test_postgresql_gives_the_cells_of_sqlite_and_its_password_stays_secret(reale, postgres, tmp_path, caplog):
    tables = music()
    tables["Track"] = with_gaps(tables["Track"], "GenreId", "Price")
    store(tables, f"sqlite:///{tmp_path}/music.db", seed=1)
    store(tables, postgres.replace("postgresql", "postgresql+psycopg"), seed=2)
    ours, theirs = (library.fill(source, min_probability=0).cells for source in (postgres, tmp_path / "music.db"))
    pd.testing.assert_frame_equal(ours, theirs)
    assert len(ours) == np.sum(tables["Track"].isna().to_numpy())

    results = [reale("train", postgres, "--out", tmp_path / "run")]
    wrong = postgres.replace(PASSWORD, PASSWORD * 2), postgres.replace(PASSWORD, f"a@{PASSWORD}"), postgres + "-gone"
    results += [reale("inspect", url) for url in wrong] + [reale("inspect", postgres, "--format", "facts")]
    assert [status for status, *_ in results] == [0, 1, 1, 1, 1] and "authentication failed" in results[1][2]
    stored = b"".join(path.read_bytes() for path in (tmp_path / "run").iterdir())
    assert PASSWORD not in str(results) + caplog.text + stored.decode(errors="ignore")
