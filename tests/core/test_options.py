"""Errors carry their option, and messages name it as its reader types it."""

import pickle
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import xpcluster as xc
from xpcluster._cli.arguments import parse
from xpcluster._cli.syntax import ShellSyntax
from xpcluster._core.options import messages_in, spell

FRAME = pd.DataFrame({"Na (text=raw)": [1.0, 2.5, 9.0], "b": [3.5, 1.0, 2.0]})


@pytest.mark.parametrize(
    ("call", "option", "kind"),
    [
        (lambda: xc.kmeans(FRAME, 0), "k", ValueError),
        (lambda: xc.kmeans(FRAME, 2, nstart=1.5), "nstart", TypeError),
        (lambda: xc.agnes(FRAME, "wards"), "method", ValueError),
        (lambda: xc.prepare(FRAME, exclude="c"), "exclude", ValueError),
        (lambda: xc.analyze(FRAME, power=3), "power", ValueError),
        (lambda: xc.read_table("a.csv", decimal=";"), "decimal", ValueError),
    ],
)
def test_an_error_carries_its_option(call, option, kind):
    with pytest.raises(kind) as caught:
        call()
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert isinstance(error, xc.OptionError)
        assert error.option == option
        assert str(error) == str(caught.value)
        assert str(error).startswith(option)


def test_a_name_that_looks_like_an_option_is_left_alone():
    with messages_in(ShellSyntax()), pytest.raises(xc.OptionError) as caught:
        xc.prepare(FRAME, divide_by="c")
    assert str(caught.value) == "--divide-by: there is no column 'c' in 'Na (text=raw)', 'b'."


@pytest.mark.parametrize(
    ("option", "value", "parsed"),
    [
        ("na", -200.0, {"na": [-200.0]}),
        ("na", {"a b": [77.0, 99.0]}, {"na": {"*": [], "a b": [77.0, 99.0]}}),
        ("log", True, {"log": True}),
        ("log", ["a", "b"], {"log": ["a,b"]}),
        ("transpose", False, {"transpose": False}),
        ("skip", [2, 33], {"skip": [2, 33]}),
        ("nondetects", "-x", {"nondetects": ["-x"]}),
        ("text", "2,4-D", {"text": ["2,4-D"]}),
        ("p", 3.0, {"power": 3.0}),
        ("rng", 7, {"rng": 7}),
        ("eps", 0.00001, {"eps": 0.00001}),
    ],
)
def test_a_setting_can_be_typed_as_it_is_spelled(option, value, parsed):
    assert eval(f"dict({spell(option, value)})") == {option: value}
    with messages_in(ShellSyntax()):
        words = shlex.split(spell(option, value))
    assert parse(["analyze", "a", "--out", "b", *words])[1] == {"data": ["a"], "out": "b", **parsed}


def test_every_option_that_a_message_advises_has_a_flag(capsys):
    with pytest.raises(SystemExit):
        parse(["analyze", "--help"])
    flags = set(re.findall(r"--[a-z-]+", capsys.readouterr().out))
    source = "".join(path.read_text("utf-8") for path in Path(xc.__file__).parent.rglob("*.py"))
    advised = set(re.findall(r"""spell\(['"](\w+)['"]""", source))
    assert len(advised) > 20
    assert not {ShellSyntax().name(option) for option in advised} - flags
