"""`reale fill` through the command line: its accuracy beside boosted trees on the row alone, its time and its memory.

    python benchmarks/tables.py DATA COLUMN...      empties 15% of each column's values, and counts those restored
    python benchmarks/tables.py --rows 1000000      the same for every column of a generated table of ten

The baseline is LightGBM's classifier with its default settings, on the other columns of the same table.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

import reale

EMPTIED, MOST_CLASSES = 0.15, 400


def orders(rows):
    random = np.random.default_rng(0)

    def skewed(count):
        return (count * random.random(rows) ** 2).astype(int)

    def mostly(values, count):
        return np.where(random.random(rows) < 0.9, values, random.integers(count, size=rows))

    customer, product, quantity = skewed(rows // 10), skewed(2000), 1 + skewed(9)
    city = mostly(customer * 7919 % 500, 500)
    total = (quantity * (5 + product * 31 % 200) * random.uniform(0.9, 1.1, rows)).round(2)
    numbered = {"customer": customer, "city": city, "region": city % 12, "product": product}
    numbered |= {"brand": mostly(product % 40, 40), "shipping": mostly(np.digitize(total, [100, 600]), 3)}
    table = pd.DataFrame({name: name[0] + pd.Series(codes).astype(str) for name, codes in numbered.items()})
    placed = pd.Timestamp("2024") + pd.to_timedelta(random.integers(365 * 86_400, size=rows), "s")
    return table.assign(quantity=quantity, total=total, placed=placed, open=mostly(placed.day_of_week < 5, 2))


def restored_by_trees(table, name, is_empty):
    truth = table.columns[name].codes
    if truth.max() >= MOST_CLASSES:
        return np.nan
    others = [column for column in table.columns.values() if column.name != name and column.is_usable]
    inputs = np.column_stack(
        [own.codes if own.style.kind == "category" else np.r_[own.values.numbers, np.nan][own.codes] for own in others]
    )
    categories = [number for number, own in enumerate(others) if own.style.kind == "category"]
    examples = lightgbm.Dataset(inputs[truth >= 0], truth[truth >= 0], categorical_feature=categories)
    settings = {"objective": "multiclass", "num_class": truth.max() + 1, "verbosity": -1, "num_threads": 1}
    return table.columns[name].labels(lightgbm.train(settings, examples).predict(inputs[is_empty]).argmax(1))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?")
    parser.add_argument("columns", nargs="*")
    parser.add_argument("--rows", type=int, default=100_000)
    options, random = parser.parse_args(), np.random.default_rng(0)
    whole = reale.read(options.data or {"orders": orders(options.rows)}, format="table")
    names = options.columns or whole.tables["orders"].columns
    places = [(table.name, column) for name in names for table, column in whole.find_columns(name)]
    cells, answers = {name: table.cells() for name, table in whole.tables.items()}, {}
    for name, column in places:
        own = whole.tables[name].columns[column]
        is_empty = (random.random(len(own.codes)) < EMPTIED) & (own.codes >= 0)
        answers[name, column] = is_empty, own.labels(own.codes[is_empty])
        cells[name].loc[is_empty, column] = ""

    with tempfile.TemporaryDirectory() as given, tempfile.TemporaryDirectory() as out:
        for name, table in cells.items():
            table.to_csv(Path(given, f"{name}.csv"), index=False)
        named = [f"--column={name}.{column}" for name, column in places]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "reale", "fill", given, "--out", out, *named], check=True)
        seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"\n{seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1e6:.1f} GB")
        filled, gappy = (reale.read(folder, format="table") if options.data else None for folder in (out, given))
    if options.data:
        print("| Column | `fill` | Trees |\n| --- | --- | --- |")
        for (name, column), (is_empty, truth) in answers.items():
            own, trees = filled.tables[name].columns[column], restored_by_trees(gappy.tables[name], column, is_empty)
            ours = np.mean(own.labels(own.codes[is_empty]) == truth)
            print(f"| {name}.{column} | {ours:.3f} | {'-' if trees is np.nan else f'{np.mean(trees == truth):.3f}'} |")


if __name__ == "__main__":
    main()
