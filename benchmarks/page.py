"""From the results as JSON to the manual's tables and chart: ``python -m benchmarks.page``."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from statistics import median
from typing import TypeAlias

from . import chart
from .harness import OURS, Record
from .records import beside, grouped, heading, ratios

Rows: TypeAlias = Iterator[tuple[str, ...]]

RESULTS = Path(__file__).parent / "results"
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
CHART = PAGE.parent / "images" / "speed.png"
_LEVEL = 1e-4


def in_brief(record: Record) -> str:
    if "results" not in record:
        return ", ".join(f"{k} {v:.4g}" if type(v) is float else f"{v}" for k, v in record.items())
    lines, ours = [heading(record)], record["results"][OURS]["seconds"]
    for name, result in record["results"].items():
        figures = result.get("absent") or (
            f"{_time(result['seconds']):>9} {result['seconds'] / ours:7.2f}x "
            f"{_megabytes(result['extra_bytes']):>9}   quality {result['quality']:.10g}"
        )
        lines.append(f"    {name:<26}{figures}")
    return "\n".join(lines)


def _time(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def rewritten(page: str) -> str:
    """The page, with each stretch from ``<!-- name -->`` to ``<!-- end -->`` made anew."""
    headline = RESULTS / "headline.json"
    usual = _hardware(json.loads(headline.read_text())["machine"]) if headline.exists() else ""

    def anew(match: re.Match[str]) -> str:
        suite, _, table = match[1].partition(" ")
        if not (path := RESULTS / f"{suite}.json").exists():
            return f"<!-- {match[1]} -->\n\nNot measured yet.\n\n<!-- end -->"
        stored = json.loads(path.read_text())
        if table == "machine":
            text = _machine(stored["machine"])
        else:
            head, *rows = (f"| {' | '.join(row)} |" for row in _TABLES[table](stored["records"]))
            text = "\n".join([head, "|---" * (head.count("|") - 1) + "|", *rows])
            if suite not in ("gpu", "costs") and (own := _hardware(stored["machine"])) != usual:
                text += f"\n\nMeasured on {own}."
        return f"<!-- {match[1]} -->\n\n{text}\n\n<!-- end -->"

    return re.sub(r"<!-- (\w+ \w+) -->.*?<!-- end -->", anew, page, flags=re.DOTALL)


def publish() -> None:
    PAGE.write_text(rewritten(PAGE.read_text("utf-8")), "utf-8")
    if (path := RESULTS / "headline.json").exists():
        stored = json.loads(path.read_text())
        chart.draw(stored["records"], _hardware(stored["machine"]), CHART)


def _hardware(machine: Record) -> str:
    processor = " with ".join(filter(None, [machine["processor"], machine.get("instructions")]))
    return ", ".join([processor, f"{machine['threads']} cores", *machine["gpus"]])


def _machine(machine: Record) -> str:
    hardware = _hardware(machine)
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    return f"{hardware}; OpenBLAS kernels for {', '.join(machine['blas_kernels'])}. {versions}."


def _side_by_side(records: list[Record]) -> Rows:
    yield "Work", "Library", "Time", "Ratio", "Extra memory", "Its result, over ours"
    for title, own in grouped(filter(lambda r: "results" in r, records), heading).items():
        for name in own[0]["results"]:
            if not (pairs := beside(own, name)):
                continue
            seconds, extra = (
                median(r[key] for _, r in pairs) for key in ("seconds", "extra_bytes")
            )
            if name == OURS:
                yield title, f"**{name}**", _time(seconds), "", _megabytes(extra), ""
            else:
                excess = (theirs["quality"] / ours["quality"] - 1 for ours, theirs in pairs)
                results = _span(excess, lambda x: "same" if abs(x) < 1e-9 else f"{x:+.0e}")
                yield "", name, _time(seconds), _ratios(own, name), _megabytes(extra), results


def _grid(records: list[Record]) -> Rows:
    records = [record for record in records if record["case"] == "k-means"]
    widths = sorted({record["p"] for record in records})
    yield "Peer", "n", "Starts", *(f"p = {p}" for p in widths), "Our WSS lower, level, higher"
    for name in ("scikit-learn", "scikit-learn-intelex", "faiss"):
        groups = grouped(records, lambda r: (-r["starts"], r["n"]))
        for (starts, n), own in sorted(groups.items()):
            cells = (_ratios([record for record in own if record["p"] == p], name) for p in widths)
            excess = [theirs["quality"] / ours["quality"] - 1 for ours, theirs in beside(own, name)]
            lower, higher = sum(x > _LEVEL for x in excess), sum(x < -_LEVEL for x in excess)
            if excess:
                tally = f"{lower}, {len(excess) - lower - higher}, {higher}"
                yield name, f"{n:,}", str(-starts), *cells, tally


def _pairwise(records: list[Record]) -> Rows:
    records = [record for record in records if record["case"] != "k-means"]
    widths = sorted({record["p"] for record in records})
    yield "Work", "n", *(f"p = {p}" for p in widths)
    for (case, n), own in sorted(grouped(records, lambda r: (r["case"], r["n"])).items()):
        yield case, f"{n:,}", *(_ratios([r for r in own if r["p"] == p]) for p in widths)


def _files(records: list[Record]) -> Rows:
    def work(record: Record) -> str:
        return record["case"] + {1: ", 1 start", 20: ", 20 starts"}.get(record.get("starts"), "")

    yield "File", "n", "p", *grouped(records, work)
    for (file, n, p), own in grouped(records, lambda r: (r["file"], r["n"], r["p"])).items():
        yield f"`{file}`", f"{n:,}", str(p), *map(_ratios, grouped(own, work).values())


def _kernels(records: list[Record]) -> Rows:
    def cell(record: Record) -> str:
        if record["case"] == "ceiling":
            adds, nbytes = record["multiply_adds"] / 1e9, record["bytes"] / 1e9
            return f"{adds:,.0f} G multiply-adds/s, {nbytes:,.0f} GB/s"
        return f"{_time(record['seconds'])}, {record['share']:.0%} of {record['bound']}"

    yield "Kernel", "float32", "float64"
    for case, own in grouped(
        filter(lambda r: "results" not in r, records), itemgetter("case")
    ).items():
        yield case, *map(cell, own)


def _capacity(records: list[Record]) -> Rows:
    yield "Work", "n", "Time", "Time per row and pass", "Peak private memory"
    for record in filter(lambda r: "results" in r, records):
        ours, passes = record["results"][OURS], record.get("passes")
        each = f"{ours['seconds'] / passes / record['n'] * 1e9:.1f} ns" if passes else ""
        time, peak = _time(ours["seconds"]), _megabytes(ours["peak_bytes"])
        yield record["case"], f"{record['n']:,}", time, each, peak


def _ranks(records: list[Record]) -> Rows:
    yield "Work", "n", "One rank", "Two ranks", "Ratio", "Difference in the result"
    for job, (one, two) in grouped(
        filter(lambda r: "ranks" in r, records), itemgetter("job")
    ).items():
        ratio, gap = one["seconds"] / two["seconds"], abs(two["quality"] / one["quality"] - 1)
        times = _time(one["seconds"]), _time(two["seconds"])
        yield job, f"{one['n']:,}", *times, f"{ratio:.2f}", f"{gap:.0e}" if gap else "under 1e-11"


def _agreement(records: list[Record]) -> Rows:
    yield "Ward tree", "With the exact tree", "With the true profiles", "WSS per row"
    for record in filter(lambda r: "tree" in r, records):
        keys = "with_exact", "with_truth", "mean_square"
        yield record["tree"], *(f"{record[key]:.2f}" for key in keys)


def _counts(records: list[Record]) -> Rows:
    yield "Call", "Rows", "Launches", "Waits", "Uploaded", "Downloaded", "Warps filled"
    for record in records:
        counts = (f"{record[key]:,}" for key in ("rows", "launches", "waits"))
        moved = (f"{record[key] / 1e6:,.2f} MB" for key in ("bytes_up", "bytes_down"))
        yield f"`{record['call']}`", *counts, *moved, f"{record['warps_filled']:.0%}"


def _hazards(records: list[Record]) -> Rows:
    ordinary, *others = records[0]["seconds"]
    yield "Method", "n", "p", ordinary.capitalize(), *map(str.capitalize, others)
    for record in records:
        usual = record["seconds"][ordinary]
        times = (f"{record['seconds'][kind] / usual:.1f}" for kind in others)
        yield record["case"], f"{record['n']:,}", str(record["p"]), _time(usual), *times


def _times(records: list[Record]) -> Rows:
    yield "Command", "Time"
    yield from ((record["case"], _time(record["seconds"])) for record in records)


def _studies(records: list[Record]) -> Rows:
    yield "File", "Time", "Time before", "Share of that"
    for record in records:
        now, before = record["seconds"], record.get("before")
        earlier = (_time(before), f"{now / before:.2f}") if before else ("", "")
        yield f"`{record['case']}`", _time(now), *earlier


def _large_studies(records: list[Record]) -> Rows:
    yield "Source", "Rows", "`--memory`", "Time", "Time per row", "Peak memory"
    for record in records:
        n, seconds, peak = record["n"], record["seconds"], _megabytes(record["peak_bytes"])
        each = f"{seconds / n * 1e6:.3g} us"
        yield record["case"], f"{n:,}", record["memory"], _time(seconds), each, peak


def _reading(records: list[Record]) -> Rows:
    yield "File", "Size", "Time", "`pandas.read_csv`", "Ratio"
    for record in records:
        ours, theirs = record["seconds"], record["pandas"]
        size, ratio = _megabytes(record["bytes"]), f"{theirs / ours:.2f}"
        yield record["case"], size, _time(ours), _time(theirs), ratio


def _optima(records: list[Record]) -> Rows:
    counts = "Seeds at the least WSS", "Without recombination"
    yield "Table", "n", "p", "k", *counts, "Our highest WSS over `bkmeans`' lowest", "Slowest fit"
    for (name, n, p), own in grouped(records, itemgetter("case", "n", "p")).items():
        ks, *seeds = (_span(map(itemgetter(key), own), str) for key in ("k", "best", "best_alone"))
        excess = max(record["over_bkmeans"] for record in own)
        slowest = _time(max(record["seconds"] for record in own))
        over = "same" if abs(excess) < 1e-9 else f"{excess:+.0e}"
        yield name, f"{n:,}", str(p), ks, *seeds, over, slowest


def _ratios(records: list[Record], peer: str | None = None) -> str:
    return _span(
        ratios(records, peer), lambda x: f"{x:.0f}" if x >= 10 else f"{x:.{1 if x >= 1 else 2}f}"
    )


def _span(values: Iterable[float], spell: Callable[[float], str]) -> str:
    values = sorted(values)
    return " to ".join(dict.fromkeys(map(spell, values[:1] + values[-1:])))


def _megabytes(count: float) -> str:
    return f"{count / 1e6:,.0f} MB"


_TABLES = {
    "peers": _side_by_side,
    "grid": _grid,
    "pairwise": _pairwise,
    "files": _files,
    "kernels": _kernels,
    "sizes": _capacity,
    "ranks": _ranks,
    "agreement": _agreement,
    "counts": _counts,
    "times": _times,
    "hazards": _hazards,
    "optima": _optima,
    "studies": _studies,
    "large": _large_studies,
    "reading": _reading,
}

if __name__ == "__main__":
    publish()
