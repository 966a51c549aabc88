"""The command line. A user's mistake gives one message and exit status 2, never a traceback."""

import os
import sys
from collections.abc import Sequence

from .._core.processes import allow_forks
from .collector import collect_seldom
from .interrupts import Stopped, check, stoppable


def main(argv: Sequence[str] | None = None) -> int:
    """Run ``xpcluster`` with these arguments, and return its exit status."""
    if argv is None:  # a program that calls this keeps its own settings
        collect_seldom()
        allow_forks()
    try:
        with stoppable():
            return _run(list(sys.argv[1:] if argv is None else argv))
    except Stopped as stop:
        print("\nxpcluster: stopped", file=sys.stderr)
        return 128 + stop.signal


def _run(argv: list[str]) -> int:
    from .._core.options import messages_in
    from .arguments import parse
    from .syntax import ShellSyntax

    name, arguments = parse(argv)
    from . import commands

    try:
        with messages_in(ShellSyntax()):
            commands.run(name, arguments, argv)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `xpcluster info | head -1`; the results are written already
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, TypeError, MemoryError, RuntimeError, OSError) as error:
        check()
        message = str(error) or "out of memory. Try a smaller budget with --memory."
        print(f"xpcluster: error: {message}", file=sys.stderr)
        return 2
    return 0
