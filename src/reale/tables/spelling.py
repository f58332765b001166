"""Numbers and dates as people write them. Each function takes many texts, and gives NaN for those that are not one."""

import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

UNITS = r"^(-?)[$€£¥] ?| ?[$€£¥%]$"
# A code such as 007 is no number, nor is one with more digits than a float holds.
NUMBER = (
    r"[+-]?(?:(?:0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}(?:{group}\d{{3}}){{1,4}})(?:{mark}\d*)?|{mark}\d+)(?:[eE][+-]\d\d?)?"
)
GROUPS = {".": "[, '\u2019]", ",": "[. '\u2019]"}
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}\.?"
TIME = r"(?:,?[ T]\d\d?:\d\d.*)?"
YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{TIME}"
YEAR_LAST = rf"\d\d?(?:[-/]\d\d?[-/](?:\d\d)?|\.\d\d?\.\d\d|\.\d\d\.)\d\d{TIME}"
NAMED_MONTH = rf"(?:[A-Za-z]+, )?(?:\d\d?\.?[- ]{MONTH}[- ]|{MONTH} \d\d?,? )(?:\d\d)?\d\d{TIME}"
DAY = 86_400  # seconds


def numbers_of(texts: pd.Series, decimal: str) -> np.ndarray:
    if not texts.dropna().str.isascii().all():
        texts = texts.str.normalize("NFKC")  # wide digits and narrow spaces
    bare = texts.str.replace("−", "-").str.replace(UNITS, r"\1", regex=True)
    is_number = bare.str.fullmatch(NUMBER.format(group=GROUPS[decimal], mark=f"[{decimal}]"))
    plain = bare.where(is_number).str.replace(GROUPS[decimal], "", regex=True).str.replace(decimal, ".")
    return plain.astype(float).to_numpy()


def is_date(texts: pd.Series) -> np.ndarray:
    return texts.str.fullmatch(f"(?:{YEAR_FIRST}|{YEAR_LAST}|{NAMED_MONTH})").to_numpy(bool)


def seconds_of(texts: pd.Series, day_first: bool) -> np.ndarray:
    """Since 1970. A time without a zone is taken as it stands."""
    seconds = np.full(len(texts), np.nan)
    for pattern, is_day_first in ((YEAR_FIRST, False), (YEAR_LAST, day_first), (NAMED_MONTH, False)):
        rows = np.flatnonzero(texts.str.fullmatch(f"(?:{pattern})"))
        with warnings.catch_warnings(action="ignore"):
            usual = guess_datetime_format(texts.iloc[rows[0]], is_day_first) if len(rows) else None
            # One format for all is a hundred times faster than finding each text's own.
            for form in (usual or "ISO8601", "mixed"):
                times = pd.to_datetime(texts.iloc[rows], format=form, dayfirst=is_day_first, utc=True, errors="coerce")
                seconds[rows] = (times - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()
                rows = rows[np.isnan(seconds[rows])]
    return seconds


def day_orders(texts: pd.Series) -> dict[bool, str]:
    """Of dates that end in their year: one that shows the day to be first (True), and one that shows it second."""
    dates = texts[texts.str.fullmatch(YEAR_LAST)]
    shown = {True: r"(?:1[3-9]|[23]\d)\D|\d+\.", False: r"\d+[-/](?:1[3-9]|[23]\d)\D"}
    return {order: found.iloc[0] for order, start in shown.items() if len(found := dates[dates.str.match(start)])}
