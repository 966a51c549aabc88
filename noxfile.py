"""Every check of the project. ``nox`` alone runs the tests; ``nox -l`` lists the rest."""

import os
import shutil
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.sessions = ["tests"]

PROJECT = nox.project.load_toml("pyproject.toml")
EXTRAS = ".[formats,grids,sklearn]"
IN_CI = bool(os.environ.get("CI"))


def groups(*names: str) -> list[str]:
    return list(nox.project.dependency_groups(PROJECT, *names))


def run_tests(session: nox.Session, *options: str) -> None:
    workers = "-n", "auto", "--maxprocesses", "8", "--dist", "worksteal"
    pytest = "pytest", "-q", *workers, *options, *session.posargs
    session.run(*pytest)
    session.run(*pytest, "--cupy=standin", success_codes=[0, 5] if session.posargs else [0])


@nox.session
def lint(session: nox.Session) -> None:
    """Ruff on all code, mypy on the source, and the sections of the public docstrings."""
    session.install("-e", EXTRAS, *groups("lint"))
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
    session.run("python", "-m", "tests.docstrings")


@nox.session
def tests(session: nox.Session) -> None:
    """The suite on NumPy and array-api-strict, then on the stand-in CuPy. In CI none may skip."""
    session.install("-e", EXTRAS, "pip", *groups("test", "mpi", "gpuless"))
    if IN_CI:
        # Through pip, whose settings can point to a CPU build of PyTorch.
        session.run("python", "-m", "pip", "install", "-q", *groups("frameworks"))
    run_tests(session, "--ignore=tests/docs", *["--no-skips"] * IN_CI)


@nox.session(venv_backend="uv")
def oldest(session: nox.Session) -> None:
    """The suite with the lowest version that each dependency is declared to need."""
    project = PROJECT["project"]
    extras = project["optional-dependencies"]
    declared = [*project["dependencies"], *extras["formats"], *extras["grids"], *extras["sklearn"]]
    pinned = [requirement.replace(">=", "==") for requirement in declared]
    session.install("-e", EXTRAS, *pinned, *groups("test", "mpi", "gpuless"))
    run_tests(session, "--ignore=tests/docs", "--every-sm")


@nox.session
def docs(session: nox.Session) -> None:
    """Run the examples in the manual and the docstrings, then build the manual into site/."""
    session.install("-e", EXTRAS, *groups("docs", "test", "mpi", "gpuless"))
    run_tests(session, "tests/docs", *["--no-skips"] * IN_CI)
    session.run("mkdocs", "build", "--strict", "--quiet")


@nox.session
@nox.parametrize("source", ["wheel", "sdist", "git"], ids=["wheel", "sdist", "git"])
def package(session: nox.Session, source: str) -> None:
    """Install with no extras, away from the checkout, and run the demo."""
    root, folder = Path.cwd(), Path(session.create_tmp()).resolve() / "work"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    if source == "git":
        session.install(f"xpcluster @ git+{root.as_uri()}")
    else:
        session.install("build")
        session.run("python", "-m", "build", f"--{source}", "--outdir", str(folder), silent=True)
        session.install(str(*folder.iterdir()))
    session.chdir(folder)
    home = session.run("python", "-c", "import xpcluster as x; print(*x.__path__)", silent=True)
    wanted, found = (
        {path.relative_to(top) for path in top.rglob("*") if "__pycache__" not in path.parts}
        for top in (root / "src" / "xpcluster", Path(str(home).strip()))
    )
    if missing := wanted - found:
        session.error(f"not installed: {sorted(map(str, missing))}")
    session.run("xpcluster", "demo")


@nox.session
def benchmarks(session: nox.Session) -> None:
    """Time us beside each peer. Options go after ``--``; see ``nox -s benchmarks -- --help``."""
    session.install("-e", EXTRAS, *groups("bench", "mpi"))
    session.run("python", "-m", "benchmarks", *session.posargs)
