"""When the rows of a table were measured: seasons, weekdays, and periods that were lost."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._core.devices import HostArray
from .._core.options import OptionError, OptionTypeError, spell
from .._core.prose import listed
from .._inputs.columns import one_column
from .._read.cells import blank_codes
from .._read.text_dates import holds_dates, read_days
from .cohort import declared_codes
from .plan import Plan
from .sources import Source

# Not a date of birth or of diagnosis, which says nothing of when an exposure was measured.
_NAME = (
    r"((sampl[a-z]*|collection|start|exam[a-z]*|visit).?)?"
    r"(date(.?time)?|time(stamp)?|day)(.?(local|gmt|utc))?"
)
_PLACE = r"(site|station|monitor|sensor|city|county|state|location).*|poc"
_PERSONAL = r"(^|[\W_])(age|sex|gender|male|female|bmi|race|ethnic|smok)"
# By their months, since winter's differ between the hemispheres.
_SEASONS = ("December to February", "March to May", "June to August", "September to November")
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_FEWEST_LOST = 3  # rows in a period, for its loss to be more than a row's


@dataclass(frozen=True, eq=False)
class Dates:
    column: str
    days: pd.Series  # of every row of the source

    def calendar_terms(self) -> pd.DataFrame:
        days = self.days.dt
        terms = {
            "Season": (days.month % 12 // 3, _SEASONS),
            "Weekday": (days.day_of_week, _WEEKDAYS),
        }
        return pd.DataFrame(
            {
                name: pd.Categorical.from_codes(codes.fillna(-1).astype(int), levels)
                for name, (codes, levels) in terms.items()
            }
        )


@dataclass(frozen=True)
class LostPeriod:
    first: pd.Period  # a month
    last: pd.Period
    rows: int

    def __str__(self) -> str:
        return " to ".join(
            dict.fromkeys(each.strftime("%Y-%m") for each in (self.first, self.last))
        )


def find_dates(source: Source, plan: Plan) -> tuple[Dates | None, list[str]]:
    """The dates, or else any caution on why a column that has them was not taken."""
    if not (plan.date is None or plan.date is False or isinstance(plan.date, str)):
        raise OptionTypeError("date", "takes the name of one column, or False.")
    if plan.date and source.grid is not None:
        raise OptionError("date", "does not apply to a grid, whose time is a coordinate.")
    names: list[str] = []
    frame = source.frame
    if frame is not None and plan.date:
        names = [one_column(plan.date, source.columns, "date")]
    elif plan.date is None and source.grid is None and source.in_blocks:
        named = _named_for_dates([*source.columns, *source.unread])
        if named and plan.date_format is None:
            return None, [
                f"{listed(named)} was not used for seasons or a calendar, which need the table in "
                "one process's memory."
            ]
    elif frame is not None and plan.date is None and source.grid is None:
        named = _named_for_dates(source.columns)
        names = [name for name in named if holds_dates(frame[name])] or named * bool(
            plan.date_format
        )
    if len(names) > 1:
        return None, [f"{listed(names)} hold dates. For seasons, name one in {spell('date')}."]
    if not names or frame is None:
        if plan.date_format is not None and not (plan.where or source.join or source.widenings):
            raise OptionError("date_format", f"needs the column, in {spell('date')}.")
        return None, []
    codes = declared_codes(source.columns, plan).na.get(name := names[0])
    try:
        days = read_days(blank_codes(frame[name], codes), plan.date_format).reset_index(drop=True)
    except ValueError as error:
        if plan.date or plan.date_format:
            raise
        return None, [f"The dates were not used. {error}"]
    return Dates(name, days), []


def _named_for_dates(columns: list[str]) -> list[str]:
    return [name for name in columns if re.fullmatch(_NAME, name, re.IGNORECASE)]


def lost_periods(dates: Dates, eligible: HostArray, kept: HostArray) -> list[LostPeriod]:
    """Runs of months that have eligible rows, none of which is clustered."""
    months = pd.Series(kept[eligible]).groupby(dates.days[eligible].dt.to_period("M").array)
    rows, some_kept = months.size(), months.any()
    runs = rows[~some_kept].groupby(some_kept.cumsum()[~some_kept])
    found = (LostPeriod(run.index[0], run.index[-1], int(run.sum())) for _, run in runs)
    return [period for period in found if period.rows >= _FEWEST_LOST]


def rows_are_days(dates: Dates, source: Source) -> bool:
    """Otherwise they may be people, whom a day could single out."""
    ids = source.id_columns
    if others := [name for name in ids if name != dates.column]:
        return dates.column in ids and all(re.fullmatch(_PLACE, n, re.IGNORECASE) for n in others)
    days = dates.days.dropna()
    if ids or not days.is_unique:
        return days.is_unique
    # Monitors keep to a schedule, such as every third day, and visits do not.
    scheduled = days.sort_values().diff().value_counts(normalize=True).max() > 0.5
    return scheduled and not any(re.search(_PERSONAL, n, re.IGNORECASE) for n in source.columns)


def usual_clusters(dates: Dates, labels: HostArray, eligible: HostArray, fewest: int) -> pd.Series:
    """Each day's commonest cluster, the lower at a tie; or 0 if none of its rows is in one.

    A day is left out if it has rows in clusters, but under `fewest`.
    """
    rows = pd.DataFrame({"day": dates.days, "cluster": np.maximum(labels, 0)})[eligible]
    counts = rows.value_counts().unstack(fill_value=0).sort_index().sort_index(axis=1)
    counts[0] = 0
    totals = counts.sum(axis=1)
    return counts.idxmax(axis=1).where(totals > 0, 0)[(totals == 0) | (totals >= fewest)]
