"""Dates and times as pandas' own types, from the numbers and objects that files store."""

import datetime
import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from .cells import MISSING

DATE_TYPES = (datetime.date, datetime.time, datetime.timedelta)

_MICROSECONDS = {"ms": 10**3, "s": 10**6, "day": 86_400 * 10**6}
_MONTHS = {"month": 1, "quarter": 3, "half": 6, "year": 12}


@dataclass(frozen=True)
class Clock:
    """What a column's numbers count. Without an `epoch` they are times of day."""

    unit: Literal["ms", "s", "day", "week", "month", "quarter", "half", "year"]
    epoch: str | None = None
    zone: str | None = None

    def read(self, column: pd.Series) -> pd.Series:
        counts = column.to_numpy(dtype=float, na_value=np.nan)
        if self.unit in _MICROSECONDS:
            values = _steps(counts * _MICROSECONDS[self.unit], "us")
            if self.epoch is None:
                return pd.Series(values, column.index)
            dates = np.datetime64(self.epoch) + values
        elif self.unit == "week":  # Stata's year has 52 weeks, the last of them long
            years = np.datetime64(self.epoch, "Y") + _steps(np.floor(counts / 52), "Y")
            dates = years + 7 * _steps(counts - 52 * np.floor(counts / 52), "D")
        else:
            dates = np.datetime64(self.epoch, "M") + _steps(counts * _MONTHS[self.unit], "M")
        result = pd.Series(dates.astype("M8[us]"), column.index)
        return result.dt.tz_localize("UTC").dt.tz_convert(self.zone) if self.zone else result


def _steps(counts: np.ndarray, unit: str) -> np.ndarray:
    return np.where(np.abs(counts) < 2.0**62, np.round(counts), np.nan).astype(f"m8[{unit}]")


_SAS, _SPSS = "1960-01-01", "1582-10-14"
# By program, patterns for the names of display formats. The first that matches holds.
_CLOCKS = {
    "sas": {
        r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|[A-Z]{3}DFDT"
        r"|(E|B|IS|ND)8601(D[TNXZ]|LX)": Clock("s", _SAS),
        r"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|NLTIM(E|AP)|(E|B|IS|ND)8601(T[MXZ]|LZ)": Clock("s"),
        r"DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|WEEKDAT[EX]|WORDDAT[EX]"
        r"|WEEK[UVW]|WEEKDAY|DOWNAME|DAY|MONTH|MONNAME|QTRR?|YEAR|JULIAN|JULDAY|NLDATE[A-Z]*"
        r"|MINGUO|NENGO|[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|(E|B|IS|ND)8601DA": Clock(
            "day", _SAS
        ),
    },
    "spss": {
        r"[AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR": Clock("s", _SPSS),
        r"[DM]?TIME": Clock("s"),
    },
    "stata": {
        r"%-?TC(HH|:|MM|SS|\.S+|_|AM|A\.M\.)+": Clock("ms"),
        r"%-?TC.*": Clock("ms", _SAS),
        r"%-?T?D.*": Clock("day", _SAS),
        r"%-?TW.*": Clock("week", _SAS),
        r"%-?TM.*": Clock("month", _SAS),
        r"%-?TQ.*": Clock("quarter", _SAS),
        r"%-?TH.*": Clock("half", _SAS),
        r"%-?TY.*": Clock("year", "0000-01-01"),
    },
}


def clock_of(program: str, display_format: str | None, column: pd.Series) -> Clock | None:
    """Return how to read a variable of SAS, SPSS or Stata, if its format is a date's or time's."""
    name = (display_format or "").upper()
    for pattern, clock in _CLOCKS[program].items():
        if re.fullmatch(rf"(?:{pattern})[\d.]*", name):
            # SAS's TOD and Stata's %tcHH:MM also show just the time of a whole timestamp.
            stamps = program == "stata" or name.startswith(("TOD", "TIMEAMPM"))
            day = _MICROSECONDS["day"] / _MICROSECONDS.get(clock.unit, 1)
            if clock.epoch is None and stamps and (column.abs() > day).any():
                return Clock(clock.unit, _SAS)
            return clock
    return None


def from_objects(column: pd.Series) -> pd.Series:
    """Give a column of Python's dates or times the type for them. Return any other as it is."""
    if column.dtype != object:
        return column
    filled = (cell for cell in column.to_numpy() if pd.notna(cell) is True and cell not in MISSING)
    if not isinstance(next(filled, None), DATE_TYPES):
        return column
    cells = column.mask(column.isin(MISSING))
    present = cells.dropna()
    if all(isinstance(cell, datetime.date) for cell in present):
        return pd.to_datetime(cells)
    if all(isinstance(cell, datetime.time | datetime.timedelta) for cell in present):
        return pd.to_timedelta(cells.map(str, na_action="ignore"))
    return column
