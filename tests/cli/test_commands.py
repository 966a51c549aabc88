import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xpcluster as xc
from tests.study.cohorts import cohort
from xpcluster._cli import arguments
from xpcluster._cluster.methods import METHODS

QUICK = "analyze cohort.csv --columns lead,cadmium --k 2 --bootstraps 0 --out out"


def files():
    return sorted(path.name for path in Path().iterdir())


def test_the_command_and_the_call_write_the_same_study(run, no_figures):
    assert run(f"{QUICK} --log --no-scale --seed 4 --nstart 3 --limits lead=0.5").status == 0
    options = {"log": True, "scale": False, "rng": 4, "nstart": 3, "limits": {"lead": 0.5}}
    xc.analyze("cohort.csv", columns="lead,cadmium", k=2, bootstraps=0, out="call", **options)
    for name in ("labels.csv", "model.json", "tables/exposures.csv"):
        assert Path("out", name).read_bytes() == Path("call", name).read_bytes()


def test_flags_become_the_librarys_options():
    words = (
        "analyze f --out o --na -200,lost --na lead=-9,77 --k 2-4 --divide-by creatinine --sep tab"
    )
    assert arguments.parse(words.split())[1] == {
        "data": ["f"],
        "out": "o",
        "na": {"*": [-200, "lost"], "lead": [-200, "lost", -9, 77]},
        "k": range(2, 5),
        "divide_by": "creatinine",
        "sep": "\t",
    }


def test_a_backslash_keeps_a_comma_in_a_name_or_a_value():
    words = ["--na", r"\N,2\,4-D=a\,b,9", "--flags", r"2\,4-D=2\,4-D low"]
    options = arguments.parse(["analyze", "f", "--out", "o", *words])[1]
    assert options["na"] == {"*": [r"\N"], "2,4-D": [r"\N", "a,b", 9]}
    assert options["flags"] == {"2,4-D": "2,4-D low"}


def test_help_lists_every_method_and_its_options(run):
    text = run("analyze --help").out
    for name, method in METHODS.items():
        assert name in text
        assert all(f"--{option.replace('_', '-')}" in text for option in method.options)
    assert "xpcluster demo" in run("").out


def test_info_says_what_there_is_to_work_with(run):
    status, out, _ = run("info")
    assert status == 0
    assert all(fact in out for fact in (xc.__version__, np.__version__, "Threads", "GPU"))


def test_the_demo_finds_its_three_profiles_and_keeps_an_earlier_result(run, no_figures):
    Path("xpcluster-demo").mkdir()
    Path("xpcluster-demo/report.html").write_text("earlier")
    status, out, err = run("demo")
    assert (status, err) == (0, "")
    assert "k = 3" in out
    assert Path("xpcluster-demo/report.html").read_text() == "earlier"
    assert len(pd.read_csv("xpcluster-demo-2/labels.csv")) == 1000


def test_an_earlier_result_is_replaced_only_on_request(run, no_figures):
    run(f"{QUICK} --covariates age")
    before = Path("out/labels.csv").read_bytes()
    status, _, err = run(f"{QUICK} --k 3")
    assert status == 2
    assert "--overwrite" in err
    assert Path("out/labels.csv").read_bytes() == before
    assert run(f"{QUICK} --k 3 --overwrite").status == 0
    assert pd.read_csv("out/labels.csv")["cluster"].max() == 3
    assert not Path("out/tables/covariates.csv").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("analyse cohort.csv", "invalid choice"),
        ("analyze cohort.csv", "required: --out"),
        ("analyze other.csv --out out", "no file 'other.csv'"),
        ("analyze cohort.csv --out cohort.csv", "a file, not a folder"),
        ("analyze cohort.csv --out out --method dbscan", "dbscan needs --eps"),
        ("assign cohort.csv cohort.csv --out new.csv", "not JSON"),
        ("assign nowhere cohort.csv --out new.csv", "no model 'nowhere'"),
        (f"{QUICK} --columns Lead", "--columns: no column matches 'Lead'. Did you mean 'lead'?"),
        (f"{QUICK} --covariates age sex", "Separate names with commas"),
        (f"{QUICK} --id who", "--id: no column matches 'who'"),
        (f"{QUICK} --weights '*i*'", "--weights: name one column"),
        (f"{QUICK} --tests", "--tests: only covariates are tested"),
        (f"{QUICK} --min-detected 0.7", "--min-detected: no column that is clustered has a"),
        (f"{QUICK} --log-columns age", "--log-columns: 'age' is not among the measurements"),
        (f"{QUICK} --log-columns lead --log", "--log: not allowed with argument --log-columns"),
        (f"{QUICK} --min-cell 0", "--min-cell must be at least 1"),
        (f"{QUICK} --k two", "give a number"),
        (f"{QUICK} --method kmean", "--method must be one of kmeans"),
        (f"{QUICK} --method ward --nstart 3", "--nstart is not an option of ward"),
        (f"{QUICK} --metric cosine", "Choose a --method that can"),
        (f"{QUICK} --seed -1", "--seed must be at least 0"),
        (f"{QUICK} --device gpu", "--device must be"),
        (f"{QUICK} --memory lots", "--memory must be"),
        (f"{QUICK} --memory 1KB", "--memory allows"),
    ],
)
def test_a_mistake_gives_one_line_and_writes_nothing(run, line, message):
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert err.startswith("xpcluster: error: ")
    assert message in err
    assert files() == ["cohort.csv"]


@pytest.mark.parametrize(
    ("cell", "facts", "remedy"),
    [
        ("-200", ["holds -200", "--na -200"], "--na -200"),
        ("0", ["0 in data row 5", "detection limit", "--limits lead=LIMIT"], "--limits lead=0.01"),
        ("lost", ["row 6 is 'lost'", "--na lost"], "--na lost"),
        ("lost, n=1", [r"--na 'lost\, n\=1'"], r"--na 'lost\, n\=1'"),
        ("low, ND", [r"--nondetects 'low\, ND'"], r"--nondetects 'low\, ND' --limits lead=0.01"),
        ("ND", ["--nondetects ND"], "--nondetects ND --limits lead=0.01"),
    ],
)
def test_a_doubtful_cell_stops_the_run_until_it_is_explained(run, no_figures, cell, facts, remedy):
    frame = cohort().astype({"lead": str})
    frame.loc[4, "lead"] = cell
    frame.to_csv("cohort.csv", index=False)
    status, _, err = run(f"{QUICK} --log")
    assert status == 2
    assert all(fact in err for fact in ["'lead'", *facts])
    assert run(f"{QUICK} --log {remedy}").status == 0
    assert pd.isna(pd.read_csv("out/labels.csv")["cluster"][4]) == remedy.startswith("--na")


@pytest.mark.parametrize("name", ["marital", "marital status (2,a)"])
def test_the_advice_on_a_refusal_code_erases_nobodys_age(run, no_figures, name):
    frame = cohort().assign(age=np.resize(range(20, 80), 120), **{name: [1, 2, 3] * 40})
    frame.loc[[3, 9, 15], name] = 77, 77, 99
    frame.to_csv("cohort.csv", index=False)
    line = f"{QUICK} --covariates {shlex.quote(f'age,{name}')} --tests"

    everywhere = run(f"{line} --na 77,99")
    assert everywhere.status == 2
    assert "in 'age' it is like the other values (20 to 79), and 2 values" in everywhere.err
    advice = re.search(r"say (--na .*?)\. If", run(line).err)[1]
    assert run(f"{line} {advice}").status == 0
    numbers = pd.read_csv("out/tables/covariates-unrounded.csv").query("cluster == 'Overall'")
    missing = numbers.query("statistic == 'missing'").set_index("variable")["value"]
    assert missing.to_dict() == {"age": 0, name: 3}
    assert numbers.query("statistic == 'count'")["level"].tolist() == [1, 2, 3]
    assert "Chi-squared" in Path("out/tables/covariates.md").read_text(encoding="utf-8")


def test_the_advice_on_skew_can_be_followed_beside_a_signed_column(run, no_figures):
    frame = cohort().assign(temperature=np.linspace(-5, 30, 120))
    frame.loc[0, "lead"] = 500
    frame.to_csv("cohort.csv", index=False)
    line = f"{QUICK} --columns temperature --overwrite"
    advice = re.search(r"Take logs with (.*)\.", run(line).out)[1]
    assert advice == "--log-columns lead"
    assert "skewed" not in run(f"{line} {advice}").out


def test_a_full_disk_leaves_no_folder(run, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("xpcluster._study.folder.write_captions", full)
    status, _, err = run(QUICK)
    assert status == 2
    assert "No space left" in err
    assert files() == ["cohort.csv"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("disguised", [False, True])
def test_a_signal_while_writing_leaves_no_folder(run, monkeypatch, number, disguised):
    def signalled(*_):
        try:
            signal.raise_signal(number)
        except KeyboardInterrupt as stop:
            raise (RuntimeError("a library's own error") if disguised else stop) from None

    monkeypatch.setattr("xpcluster._study.folder.write_captions", signalled)
    usual = signal.signal(number, signal.default_int_handler)  # a runner may be ignoring it
    try:
        assert run(QUICK) == (128 + number, "", "\nxpcluster: stopped\n")
        assert signal.getsignal(number) is signal.default_int_handler
    finally:
        signal.signal(number, usual)
    assert files() == ["cohort.csv"]


def python(code, line, **options):
    main = "import sys; from xpcluster._cli import main; sys.exit(main())"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, "-c", f"{code}\n{main}", *line.split()], **pipes, **options
    )


def test_the_folder_is_the_same_whichever_process_writes_it_or_fails_to(run):
    failing = """
import os, xpcluster._study.folder as folder
parent, write_csv = os.getpid(), folder.write_csv
folder.write_csv = lambda *a, **k: write_csv(*a, **k) if os.getpid() == parent else 1 / 0
folder._SLOWEST = ("boxplots",)  # so that a worker is likely to get the tables"""
    contents = []
    for code, threads in ("", 1), (failing, 3):
        with python(code, f"{QUICK} --overwrite --threads {threads}") as process:
            assert (process.communicate()[1], process.returncode) == ("", 0)
        written = (path for path in Path().glob("*/*/*") if path.suffix != ".docx")
        contents.append({path: path.read_bytes() for path in written})
    assert contents[0] == contents[1] != {}


@pytest.mark.skipif(os.name == "nt", reason="Windows sends no SIGINT to one process")
def test_ctrl_c_stops_endless_work(run):
    announce = """
import signal, xpcluster._study.clustering as study
signal.signal(signal.SIGINT, signal.default_int_handler)
stability = study.stability
study.stability = lambda *a, **k: print("begun", flush=True) or stability(*a, **k)"""
    with python(announce, f"{QUICK} --bootstraps 1000000000") as process:
        try:
            assert process.stdout.readline() == "begun\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=300) == ("", "\nxpcluster: stopped\n")
        finally:
            process.kill()
    assert process.returncode == 130
    assert files() == ["cohort.csv"]


def test_no_extra_is_needed_nor_a_terminal_that_shows_every_name(run):
    cohort().rename(columns={"cadmium": "Cd_µg"}).to_csv("cohort.csv", index=False)
    hide = """
from importlib.machinery import PathFinder
extras, find = "cupy docx mpi4py pyarrow sklearn".split(), PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in extras else find(name, *rest)"""
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    with python(hide, QUICK.replace("cadmium", "Cd*"), env=ascii_only) as process:
        out, err = process.communicate()
    assert (process.returncode, err) == (0, "")
    assert r"Cd_\xb5g" in out
    assert "Cd_µg" in Path("out/report.html").read_text(encoding="utf-8")
    assert not Path("out/tables/exposures.docx").exists()


def test_the_readers_stops_can_be_overruled_as_they_advise(run, no_figures):
    table = cohort(12)[["lead", "cadmium", "mercury", "arsenic"]].set_axis(list("abcd"), axis=1)
    table.assign(id=[*range(11), "pilot"]).to_csv("ids.csv", index=False)
    table.T.set_axis(["lead", "zinc", "tin", "iron"]).add_prefix("S").to_csv("turned.csv")
    for name, advice in ("ids", "--keep 13"), ("turned", "--no-transpose"):
        line = f"analyze {name}.csv --k 2 --bootstraps 0 --out {name}"
        assert advice in run(line).err
        assert run(f"{line} {advice}").status == 0


def test_a_folder_named_like_a_value_leaves_the_value_in_the_command(run, no_figures):
    assert run(f"{QUICK} --method ward --out ward").status == 0
    assert "--method ward --out results<" in Path("ward/report.html").read_text("utf-8")


def test_a_large_study_names_its_stages(run, monkeypatch):
    monkeypatch.setattr("xpcluster._study.figures._planned", lambda findings: [])
    line = "analyze cohort.csv --columns lead,cadmium --k 2 --bootstraps 0 --out a --overwrite"
    assert not run(line).err
    monkeypatch.setattr("xpcluster._study.stages._ANNOUNCED_CELLS", 1)
    assert run(line).err.splitlines()[1:] == [
        "xpcluster: clustering 120 rows",
        "xpcluster: describing 2 clusters",
        "xpcluster: writing the tables, figures and report",
    ]


def test_labels_families_and_statistics_are_gathered_by_column():
    words = shlex.split(
        r"analyze f --out o --value-labels 'sex=1:a\, b,2:c:d' "
        "--families 'PCBs=pcb*,x,metals=lead' "
        "--stats mean_sd,lead=geometric,detected --where a>1 --where b>1 --no-date"
    )
    options = arguments.parse(words)[1]
    assert options["value_labels"] == {"sex": {"1": "a, b", "2": "c:d"}}
    assert options["families"] == {"PCBs": ["pcb*", "x"], "metals": ["lead"]}
    assert options["stats"] == {"*": ["mean_sd"], "lead": ["geometric", "detected"]}
    assert (options["where"], options["date"]) == (["a>1", "b>1"], False)


def test_flags_overrule_the_settings_whose_folder_stays_private(run, no_figures, tmp_path):
    run(f"{QUICK} --log --zeros half-minimum --scaling robust --missing regression")
    status, out, _ = run(
        f"analyze cohort.csv --settings {tmp_path}/out/settings.toml --k 3 --out b"
    )
    assert (status, "k = 3, as given" in out) == (0, True)
    page = Path("b/report.html").read_text("utf-8")
    assert "centered on the median" in page
    assert "--settings settings.toml --k 3" in page
    assert str(tmp_path) not in page
