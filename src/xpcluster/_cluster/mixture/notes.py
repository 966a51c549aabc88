"""What a reader must be told about a mixture, in sentences."""

import numpy as np

from ..._core.devices import HostArray
from ..._core.notes import Note
from .model import MixtureModel, Parameters

_NAMES_SHOWN = 30
# A cluster is flat if its correlation matrix has an eigenvalue below this.
_FLAT = 1e-3


def fit_notes(
    model: MixtureModel, fitted: Parameters, names: HostArray, degenerate: bool
) -> list[Note]:
    notes = _point_mass_notes(model, names)
    if degenerate:
        return [
            *notes,
            Note(
                "degenerate",
                "A cluster has too few rows to be estimated, so the likelihood and BIC mean "
                "little. Look for outliers, or ask for fewer clusters.",
            ),
        ]
    return [*notes, *_floor_notes(model, fitted, names), *_flat_notes(model, fitted, names)]


def _point_mass_notes(model: MixtureModel, names: HostArray) -> list[Note]:
    spread = "spread over the values that they could stand for, so the likelihood is approximate"
    notes = []
    for at_end, where, treatment in (
        (True, "at an end of the range, as at a detection limit,", "taken as censored"),
        (
            False,
            "inside the range, as after imputation,",
            "left out of the likelihood, like missing values",
        ),
    ):
        own = sorted({j for j, mass in model.point_masses if bool(mass.side) == at_end})
        if own:
            notes.append(
                Note(
                    "point_masses",
                    f"Equal values pile up {where} in {_in_words(names[model.continuous[own]])}. "
                    f"They are {spread if model.full else treatment}.",
                    names[model.continuous[own]],
                )
            )
    return notes


def _floor_notes(model: MixtureModel, parameters: Parameters, names: HostArray) -> list[Note]:
    variances = parameters.variances[0].diagonal(0, 1, 2) if model.full else parameters.variances[0]
    floors = model.floors(parameters.means[0])
    held = model.continuous[(variances <= floors * (1 + 1e-9)).any(axis=0)]
    held = held[[not model.columns[j].constant for j in held.tolist()]]
    note = Note(
        "variance_floor",
        f"In {_in_words(names[held])}, a cluster's variance is held at the least that the spacing "
        "of the values can show. If such a column holds codes or counts, say so with kinds.",
        names[held],
    )
    return [note] if len(held) else []


def _flat_notes(model: MixtureModel, parameters: Parameters, names: HostArray) -> list[Note]:
    if not model.full or not len(model.continuous):
        return []
    sd = np.sqrt(parameters.variances[0].diagonal(0, 1, 2))
    values, vectors = np.linalg.eigh(parameters.variances[0] / (sd[:, None, :] * sd[:, :, None]))
    involved = (vectors**2 * (values < _FLAT)[:, None, :]).sum(axis=2).max(axis=0) > 0.1
    note = Note(
        "collinear",
        f"Within a cluster, {_in_words(names[model.continuous[involved]])} are almost exactly "
        "related, which inflates the likelihood. Nondetects that were all divided by a row's "
        "lipids or creatinine do this. If so, use diagonal covariance.",
        names[model.continuous[involved]],
    )
    return [note] if involved.any() else []


def identification_note(parameters: int, identified: int) -> Note:
    return Note(
        "unidentified",
        f"The model is not identified: it has {parameters} parameters, and these columns can "
        f"determine only {identified}. Other classes fit just as well, so another seed may give "
        "them. Ask for fewer clusters, or add columns.",
    )


def selection_note(names: HostArray, differs: HostArray) -> Note:
    if not differs.any():
        return Note(
            "selection",
            "No column separates the clusters: a single cluster describes the data better.",
        )
    if differs.all():
        return Note("selection", "Variable selection kept every column.", names)
    return Note(
        "selection",
        f"Variable selection found that the clusters differ in {_in_words(names[differs])}, and "
        f"not in {_in_words(names[~differs])}.",
        names[differs],
    )


def _in_words(names: HostArray) -> str:
    shown = [name if isinstance(name, str) else f"column {name}" for name in names[:_NAMES_SHOWN]]
    return ", ".join(shown) + f" and {len(names) - len(shown)} more" * (len(names) > len(shown))
