"""What the commands print about tables."""

from typing import Any

import pandas as pd

from reale.tables.database import ForeignKey


def print_tables(description: dict[str, Any]) -> None:
    for name, table in description.items():
        print(f"{name}: {table['rows']:,} rows; key: {', '.join(table['key']) or 'none'}")
        width = max(map(len, table["columns"]))
        for column, own in table["columns"].items():
            empty = f", {own['empty']:,} empty" * bool(own["empty"])
            print(f"  {column:<{width}}  {own['type']:<8}  {own['values']:,} values{empty}")
        for link in table["foreign_keys"]:
            print(f"  foreign key: {ForeignKey(**link)}")


def print_accuracy(accuracy: pd.DataFrame) -> None:
    if accuracy.empty:
        return print("there is no empty cell to fill")
    print(
        accuracy.rename(columns=lambda name: name.replace("_", " ")).to_string(
            index=False, float_format="{:.3f}".format, na_rep="-"
        )
    )
    print("On held-out cells, the accuracy stands beside that of always giving the commonest value.")
    if "error" in accuracy:
        print("For a quantity, the typical error stands beside that of always giving the median.")
