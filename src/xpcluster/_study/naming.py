"""What a reader calls each column, and the families in which they are shown."""

from collections import Counter
from collections.abc import Mapping, Sequence

from .._core.options import OptionError, OptionTypeError
from .._inputs.columns import match, per_column
from .._prepare.selection import require_effect
from .plan import Plan
from .sources import Source

_UNGROUPED = "Other"


def display_names(source: Source, plan: Plan) -> dict[str, str]:
    """The user's, or else the file's label, with the column's name if it is ambiguous without."""
    given = per_column(plan.describing.get("names"), source.columns, "names")
    own = {
        name: " ".join(text.split()) for name, text in source.read_record.variable_labels.items()
    }
    own = {name: own[name] for name in source.columns if own.get(name) and name not in given}
    given = {name: str(text) for name, text in given.items()}
    uses = Counter(({name: name for name in source.columns} | own | given).values())
    return {n: text if uses[text] == 1 else f"{text} ({n})" for n, text in own.items()} | given


def find_families(columns: Sequence[str], clustered: Sequence[str], plan: Plan) -> dict[str, str]:
    """Each clustered column's family, in the order of the families; none if none was given."""
    if not (families := plan.describing.get("families")):
        return {}
    if not isinstance(families, Mapping):
        raise OptionTypeError("families", "must give each family its columns.")
    found: dict[str, str] = {}
    for family, patterns in families.items():
        require_effect("families", patterns, columns, clustered, "the columns clustered")
        for name in (name for name in match(patterns, columns, "families") if name in clustered):
            if found.setdefault(name, str(family)) != str(family):
                raise OptionError("families", f": {name!r} is in {found[name]} and in {family}.")
    return found | {name: _UNGROUPED for name in clustered if name not in found}
