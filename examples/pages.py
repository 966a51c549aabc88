"""A walk-through script as a Markdown page: its prose, its code, what that prints and draws."""

import contextlib
import io
import re
import sys
from pathlib import Path
from unittest import mock

HERE = Path(__file__).parent
PAGES = {
    "kmeans_walkthrough.py": "kmeans-walkthrough.md",
    "trees_walkthrough.py": "trees-walkthrough.md",
    "grid_walkthrough.py": "grid-walkthrough.md",
}
_FOOT = """---
This page is made from [examples/{0}](../examples/{0}) by `python examples/redraw_docs.py`.
To run it yourself: `python examples/{0} FOLDER`.
"""


def render(script: str, figures: Path) -> str:
    """Run `script` cell by cell, with its figures going to the folder `figures`."""
    cells = re.split(r"^# %%", (HERE / script).read_text("utf-8"), flags=re.MULTILINE)[1:]
    namespace, parts = {"__name__": "__main__"}, []
    for cell in cells:
        kind, _, body = cell.partition("\n")
        if "[markdown]" in kind:
            parts.append("\n".join(line[2:] for line in body.strip().splitlines()))
            continue
        printed = io.StringIO()
        arguments = mock.patch.object(sys, "argv", [script, str(figures)])
        with arguments, contextlib.redirect_stdout(printed):
            exec(compile(body, script, "exec"), namespace)
        parts.append(f"```python\n{body.strip()}\n```")
        if output := "\n".join(line.rstrip() for line in printed.getvalue().splitlines()).rstrip():
            parts.append(output if output.startswith("|") else f"```text\n{output}\n```")
        parts += [f"![{name}](images/{name}.png)" for name in re.findall(r'save\("(.+)"\)', body)]
    return "\n\n".join([*parts, _FOOT.format(script)])
