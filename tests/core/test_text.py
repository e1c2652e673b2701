from compositor.core.text import format_number_ranges


def test_format_number_ranges_joins_consecutive_numbers():
    assert format_number_ranges([1, 2, 3, 7, 9, 10]) == "1-3, 7, 9-10"
