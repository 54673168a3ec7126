from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from powerctl.sizing.search import Search


@given(st.floats(0.011, 999), st.sampled_from([0, 0.01]), st.booleans())
def test_it_ends_within_the_tolerance_on_the_passing_side(edge, low, largest):
    search = Search(lambda value: value <= edge if largest else value >= edge, low, 1000, largest)
    value = search.run()
    assert 0 <= (edge - value if largest else value - edge) <= 0.01 * value
    assert not search.exceptions
    assert len(search.tried) < 32


def test_whole_numbers_are_found_exactly():
    assert Search(lambda racks: racks <= 1234, 1, 5000, largest=True, whole=True).run() == 1234


def test_a_range_through_zero_ends():
    assert Search(lambda value: value >= -3, -10, 10).run() == pytest.approx(-3, rel=0.01)
    assert 0 < Search(lambda value: value > 0, -10, 10).run() <= 2e-5


def test_a_passing_stretch_inside_the_range_is_found_and_its_far_side_reported():
    search = Search(lambda value: 3 <= value <= 6, 1, 9)
    assert search.run() == 3
    assert search.exceptions == [7, 8, 9]


def test_a_narrow_gap_just_under_the_answer_does_not_end_the_search():
    search = Search(lambda value: value >= 5 or 4.749 <= value <= 4.751, 1, 9, tolerance=0.001)
    assert search.run() == pytest.approx(4.75, rel=0.001)
    assert search.exceptions


def test_none_when_nothing_passes():
    assert Search(lambda value: False, 1, 9).run() is None


def test_a_whole_number_that_holds_just_past_one_that_fails_is_found():
    search = Search(lambda racks: racks <= 15 and racks != 14, 4, 30, largest=True, whole=True)
    assert (search.run(), search.exceptions) == (15, [14])


@given(st.floats(1.1, 999), st.booleans())
def test_the_next_value_is_always_one_of_the_first_two_foreseen(edge, largest):
    foreseen = []

    def passes(value):
        assert not foreseen or value in foreseen[-1]
        foreseen.append(list(islice(search.after(value), 2)))
        return value <= edge if largest else value >= edge

    search = Search(passes, 1, 1000, largest)
    assert search.run() == pytest.approx(edge, rel=0.01)
    assert len(foreseen) == len(search.tried)


@pytest.mark.parametrize("failing", [range(17, 21), range(10, 14), [*range(14, 18), 27, 28, 29]])
def test_the_most_is_found_in_whichever_stretch_holds_it(failing):
    holding = [value for value in range(8, 41) if value not in failing]
    for peak in range(8, 41):
        worth = {value: -abs(value - peak - 0.25) for value in holding}
        search = Search(holding.__contains__, 8, 40, largest=True, whole=True)
        assert search.run_for_most(worth.get) == max(holding, key=worth.get)


def between_two_causes(first, last, **options):
    """A search from 160 to 320, which holds up to 171 and again from `first` to `last`."""

    def passes(value):
        if 171 < value < first or value > last:
            search.causes[value] = {"over_ceiling" if value < first else "throughput"}
        return value not in search.causes

    return (search := Search(passes, 160, 320, **options))


@given(st.integers(181, 300), st.integers(0, 5))
def test_a_stretch_between_two_causes_of_failure_is_found(first, width):
    last = first + width
    assert between_two_causes(first, last, largest=True, whole=True).run() == last
    assert between_two_causes(first, last, largest=True, whole=True).run_for_most(float) == last


def test_it_is_found_where_no_value_of_the_first_scan_holds():
    search = between_two_causes(243, 255)
    search.low = 180
    assert search.run() == pytest.approx(243, rel=0.01)


def test_two_causes_that_meet_cost_only_a_few_more_trials():
    search = between_two_causes(250.5, 250.4, largest=True)
    assert search.run() == pytest.approx(171, rel=0.01)
    assert len(search.tried) < 20
