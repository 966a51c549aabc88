"""What each command does. Heavy modules load only when a command needs them."""

import io
import itertools
import shlex
import shutil
import sys
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._core.ranks import together
from .._core.settings import config
from .._study.output import (
    in_the_way,
    require_file_room,
    require_room,
    scratch_beside,
    staged_folder,
)
from .batch_log import reporting
from .mpi import communicator

if TYPE_CHECKING:
    from .._study.result import Study

_DEMO = ["--id", "id", "--covariates", "age,sex,smoker,bmi,systolic_bp", "--log", "--smd"]


def run(name: str, options: dict[str, Any], argv: list[str]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a column's name may be beyond a pipe's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    settings = {
        key: options.pop(key, None) for key in ("threads", "memory", "scratch", "max_hours")
    }
    comm = None
    if name in ("analyze", "assign"):
        options["comm"] = comm = communicator(options.pop("mpi", None))
    speaks = comm is None or comm.rank == 0
    with config(**settings, progress=speaks), reporting(progress=speaks):
        command = {"demo": _demo, "analyze": _analyze, "assign": _assign, "info": _info}[name]
        lines = command(options, argv)
    if speaks and lines:
        _show(lines)


def _analyze(options: dict[str, Any], argv: list[str]) -> list[str]:
    out, overwrite = options.pop("out"), options.pop("overwrite", False)
    study = _study(options, argv, out, overwrite=overwrite)
    study.save(out, overwrite=overwrite)
    return _about(study, Path(out))


def _study(options: dict[str, Any], argv: list[str], out: Any, *, overwrite: bool) -> "Study":
    from .._study.opening import shown_names
    from .._study.settings import SETTINGS_FILE
    from .._study.study import conduct

    data, comm = options.pop("data"), options.pop("comm", None)
    study = conduct(data, options, out, overwrite=overwrite, comm=comm)
    # The report goes to other people, so its command names no folder of this computer.
    private = dict(zip(data, shown_names(data), strict=True))
    usual = {"--out": "results", "--settings": SETTINGS_FILE}
    private |= {
        w: f"{flag}={usual[flag]}"
        for w in argv
        if "=" in w and (flag := w.partition("=")[0]) in usual
    }
    pairs = itertools.pairwise(["", *(word for word in argv if word != "--overwrite")])
    words = (
        usual.get(flag) or private.get(word, word)
        for flag, word in pairs
        if flag != "--scratch" and word.partition("=")[0] != "--scratch"
    )
    return replace(study, command=shlex.join(["xpcluster", *words]))


def _demo(options: dict[str, Any], argv: list[str]) -> list[str]:
    from .._study.folder import FILES
    from .._table1.spreadsheet import write_csv
    from ..datasets import simulate_exposures
    from .arguments import parse

    files, overwrite = ["cohort.csv", *FILES], options.pop("overwrite", False)
    out = asked = Path(options.pop("out", "xpcluster-demo"))
    numbered = (Path(f"{asked.absolute()}-{n}") for n in itertools.count(2))
    if not overwrite and in_the_way(asked, files):
        out = next(folder for folder in numbered if not folder.exists())
        print(f"{asked} holds an earlier result, so this one goes to {out.name}.")

    require_room(out, files, ["cohort.csv"], overwrite=overwrite)
    cohort = simulate_exposures(1000, 12, 3, separation=1.1, cohort=True, rng=1)
    with staged_folder(out, files, overwrite=overwrite) as folder:
        write_csv(cohort.drop(columns="profile").round(4), folder / "cohort.csv")
        words = ["analyze", str(folder / "cohort.csv"), *_DEMO, "--out", "results"]
        own = {key: value for key, value in parse(words)[1].items() if key != "out"}
        study = _study(own | options, words, out, overwrite=overwrite)
        study._write(folder)
    command = shlex.join(["xpcluster", "analyze", str(out / "cohort.csv"), *words[2:]])
    _show(_about(study, out))
    print(f"\nThe cohort is simulated. To run the same study yourself:\n  {command}")
    return []


def _assign(options: dict[str, Any], argv: list[str]) -> list[str]:
    from .._study.model import Model
    from .._study.opening import files_of

    path, out = (Path(options.pop(key)).expanduser() for key in ("model", "out"))
    data, overwrite = options.pop("data"), options.pop("overwrite", False)
    with together(options["comm"]) as ranks:
        if not ranks.rank:
            inputs = [path, path / "model.json", *files_of(data)]
            require_file_room(out, overwrite=overwrite, keep=inputs)
        model = Model.load(path)
    with scratch_beside(out.parent):
        assignment = model.assign(data, **options)
    assignment.save(out, overwrite=overwrite)
    return [*repr(assignment).splitlines(), f"Written     {out}"]


def _info(options: dict[str, Any], argv: list[str]) -> list[str]:
    from .info import lines

    return list(lines())


def _about(study: "Study", out: Path) -> list[str]:
    return [*repr(study).splitlines(), f"Report      {out / 'report.html'}"]


def _show(lines: list[str]) -> None:
    """Print a heading and its text on each line, wrapped only for a terminal."""
    width = shutil.get_terminal_size().columns
    wrapper = textwrap.TextWrapper(
        max(40, width), subsequent_indent=" " * 12, break_long_words=False, break_on_hyphens=False
    )
    print("\n".join(map(wrapper.fill, lines) if sys.stdout.isatty() else lines))
