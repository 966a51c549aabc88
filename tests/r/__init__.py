"""R's answers, as its scripts here wrote them. In `ANSWERS`, labels and row numbers start at 1."""

import json
from pathlib import Path

import numpy as np


def _arrays(node):
    if isinstance(node, dict):
        return {key: _arrays(value) for key, value in node.items()}
    if isinstance(node, list):
        array = np.array(node)
        return array.astype(float) if array.dtype == object else array  # null is missing
    return node


def _stored(name):
    return _arrays(json.loads(Path(__file__).with_name(name).read_text()))


ANSWERS, SURVEY = _stored("answers.json"), _stored("survey.json")
