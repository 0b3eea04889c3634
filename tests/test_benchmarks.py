"""A benchmark fails on a floor, and only on a floor."""

import pytest

from benchmarks.report import Bounds, Figure, judge


@pytest.mark.parametrize(
    ("value", "failures", "ending"), [(100, 0, "≥ 100"), (60, 0, "aim missed"), (59, 1, "FAILED")]
)
def test_a_missed_aim_is_printed_and_a_missed_floor_fails(value, failures, ending, capsys):
    figure = Figure("fxl / peer", value, "×", at_least=100)
    assert judge([figure], {"fxl / *": Bounds(at_least=60)}) == failures
    assert capsys.readouterr().out.endswith(f"{ending}\n")


def test_a_floor_holds_even_where_the_aim_is_met():
    assert judge([Figure("a step", 45, "ms", at_most=50)], {"a step": Bounds(at_most=40)}) == 1


def test_without_a_floor_the_aim_must_be_met():
    assert judge([Figure("lost", count, "", at_most=0) for count in (0, 1, 2)], {}) == 2


def test_a_floor_whose_row_is_gone_fails():
    assert judge([Figure("renamed", 1, "s")], {"a step": Bounds(at_most=40)}) == 1
