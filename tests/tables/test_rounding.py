import pytest

from xpcluster._core.prose import share
from xpcluster._core.rounding import fixed_beside, p_value, percent, significant


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1.005, "1.01"),
        ((1.23 + 1.24) / 2, "1.24"),
        (-2.125, "-2.13"),
        (102.5, "103"),
        (9.995, "10.0"),
        (6, "6.00"),
        (0.012, "0.0120"),
        (0.00001235, "0.0000124"),
        (27989.4, "28000"),
        (-0.0, "0"),
        (1e-12, "1.00e-12"),
        (2.5e200, "2.50e+200"),
    ],
)
def test_significant_digits(value, text):
    assert significant(value, 3) == text


def test_percentages_and_p_values():
    assert [percent(6.25), percent(100), percent(0)] == ["6.3%", "100.0%", "0.0%"]
    assert share(37, 592) == share(0.0625 - 1e-17, 1) == "6.3%"
    assert [p_value(0.0009), p_value(0.0125)] == ["<0.001", "0.013"]


def test_rounding_crosses_no_threshold_and_gives_no_negative_zero():
    shown = [fixed_beside(value, 2, (0.6, 0.75)) for value in (0.7457, 0.74996, 0.751, 0.7, -0.001)]
    assert shown == ["0.746", "0.74996", "0.75", "0.70", "0.00"]
