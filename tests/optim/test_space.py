import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snugnet import Choice, Float, Int, SnugnetError
from snugnet.optim import pareto
from snugnet.optim.space import Space, variable_from


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Int(5, 4), "empty"),
        (lambda: Int(0.5, 4), "whole"),
        (lambda: Float(0, float("inf")), "finite"),
        (lambda: Float(0, 1, log=True), "above zero"),
        (lambda: Float(0, 1, step=0), "positive"),
        (lambda: Choice([]), "empty"),
        (lambda: Choice("abc"), "list"),
        (lambda: Choice([1, 1]), "twice"),
        (lambda: Space({"x": (1, 2)}), "Int, Float or Choice"),
    ],
)
def test_bad_variables_are_refused(make, cause):
    with pytest.raises(SnugnetError, match=cause):
        make()


def test_decimal_steps_are_exact():
    space = Space({"x": Float(0, 5000, step=0.1)})
    assert space.check({"x": 4095.1}, "start") == {"x": 4095.1}
    assert [c["x"] for c in Space({"x": Float(0, 0.3, step=0.1)}).product()] == [0, 0.1, 0.2, 0.3]
    with pytest.raises(SnugnetError, match="outside"):
        space.check({"x": 4095.15}, "start")


@given(st.integers(1, 50), st.integers(0, 500), st.integers(1, 9), st.booleans(), st.integers(0, 99))
def test_sampled_points_are_members_and_survive_a_round_trip(low, span, step, log, seed):
    variables = {
        "i": Int(low, low + span, step=step, log=log),
        "f": Float(low / 10, (low + span) / 10, step=step / 10, log=log),
        "c": Choice([None, True, 1, (2, 3)]),
    }
    space = Space(variables)
    points = space.sample(np.random.default_rng(seed), 5)
    for point, config in zip(points, space.configs(points), strict=True):
        assert space.check(config, "sample") == config == space.from_codes(space.codes(config))
        np.testing.assert_allclose(space.point(config), point, atol=1e-9)
    assert variable_from(variables["i"].describe()) == variables["i"]


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, max_size=20))
def test_the_front_is_exactly_the_undominated_points(points):
    undominated = {p for p in points if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in points)}
    assert [points[row] for row in pareto.front(np.array(points))] == sorted(undominated)
