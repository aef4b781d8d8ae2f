import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tercel import TercelError
from tercel.space import Choice, Integer, Log, Real, Space


def ranges(kind, numbers):
    return st.tuples(numbers, numbers).map(lambda ends: kind(*sorted(ends)))


dimensions = st.one_of(
    ranges(Real, st.floats(-1e6, 1e6).map(lambda x: round(x, 3))),
    ranges(Log, st.floats(-12, 12).map(lambda x: 10 ** round(x, 2))),
    ranges(Integer, st.integers(-1000, 1000)),
    st.lists(st.sampled_from([None, "a", 1, 1.0, True, (2, 3)]), min_size=1).map(Choice),
)
spaces = st.dictionaries(st.sampled_from("abcd"), dimensions, min_size=1).map(Space)
SPACE = Space({"C": Log(0.01, 100), "mix": Real(0, 1, 0, 1), "n": Integer(2, 9, least=1)})


def points(space):
    """Points in the box, on and beside its walls, and beyond them."""
    box = space.box
    walls = [box.low, box.high, box.low * (1 - 4e-16), box.high * (1 - 4e-16)]
    return [*walls, *(1.2 * box.sample(np.random.default_rng(0), 20))]


@given(spaces)
@example(Space({"a": Log(10**6.88, 10**8.12)}))  # rounds past an end
def test_every_point_decodes_to_allowed_values(space):
    for params in map(space.decode, points(space)):
        assert list(params) == list(space)
        for name, each in space.items():
            if isinstance(each, Choice):
                assert params[name] in each.options
            else:
                assert each.low <= params[name] <= each.high
                assert type(params[name]) is (int if isinstance(each, Integer) else float)


@given(spaces)
def test_encoding_is_undone_by_decoding(space):
    for params in map(space.decode, points(space)):
        for name, value in space.decode(space.encode(params)).items():
            assert type(value) is type(params[name])
            assert value == params[name] or value == pytest.approx(params[name], 1e-9, 1e-8)


@given(spaces)
def test_widening_only_adds_values_and_only_at_edges(space):
    for params in map(space.decode, points(space)):
        wider = space.widened(params)
        for name in (name for name in space if wider[name] != space[name]):
            assert name in space.edges(params)
            assert wider[name].low <= space[name].low < space[name].high <= wider[name].high


@given(ranges(Integer, st.integers(-20, 20)))
def test_whole_numbers_get_equal_shares(dimension):
    count = 7 * dimension.levels
    values = [dimension.value((i + 0.5) / count) for i in range(count)]
    assert values == np.arange(dimension.low, dimension.high + 1).repeat(7).tolist()


def test_the_box_is_centred_and_a_log_axis_is_in_decades():
    assert np.array_equal(SPACE.box.low, -SPACE.box.high)
    assert SPACE.decode(np.array([1.0, 0, 0])) == pytest.approx({"C": 10, "mix": 0.5, "n": 6})


def test_widening_stops_at_limits_and_spares_the_users_ranges():
    corner = {"C": 100, "mix": 1, "n": 2}
    assert dict(SPACE.widened(corner)) == dict(SPACE, C=Log(0.01, 1e4), n=Integer(1, 9, least=1))
    assert SPACE.with_ranges({"C": (1, 100)}).widened(corner)["C"] == Log(1, 100)


def test_the_widest_space_reaches_every_limit():
    space = Space({"a": Real(1, 2, least=0), "b": Log(1, 2, most=9), "c": Real(1, 2, 0, 3)}, ["c"])
    assert [(each.low, each.high) for each in space.widest().values()] == [(0, 2), (1, 9), (1, 2)]


def test_rates_are_the_slopes_of_decoding():
    space, point = SPACE.with_ranges({"n": 3}), np.array([0.7, -1.1])
    before, after = space.decode(point), space.decode(point + 1e-7)
    slopes = [(after[name] - before[name]) / 1e-7 for name in space.axes]
    assert space.rates(before) == pytest.approx(slopes)


def test_a_user_may_give_ends_a_list_or_one_value():
    space = SPACE.with_ranges({"C": (1, 10), "mix": 0.5, "n": [3.0, 5]})
    assert dict(space) == {"C": Log(1, 10), "mix": Choice([0.5]), "n": Choice([3, 5])}
    assert list(space.axes) == ["C", "n"]


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"C": (0, 10)}, "C is searched on a log scale"),
        ({"C": (10, 1)}, "lower end first"),
        ({"C": (1, 2, 3)}, "has 3 numbers"),
        ({"C": []}, "values for C is empty"),
        ({"mix": (0, np.nan)}, "finite"),
        ({"mix": "half"}, "finite"),
        ({"n": (1, 2.5)}, "whole numbers"),
        ({"mx": 1}, "Did you mean 'mix'"),
    ],
)
def test_bad_ranges_are_refused_by_name(ranges, message):
    with pytest.raises(TercelError, match=message):
        SPACE.with_ranges(ranges)
