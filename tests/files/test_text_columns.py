import pandas as pd
import pytest

from selbias_checks.errors import InputError
from selbias_checks.tables.text_columns import numbers_in_text


def test_a_frame_column_of_mostly_numbers_is_read_as_in_a_file():
    numbers = numbers_in_text("x", pd.Series([1.5, "n/a", "1,200.5", None, 3], index=list("abcde")))
    assert numbers.dropna().to_dict() == {"a": 1.5, "c": 1200.5, "e": 3}
    with pytest.raises(InputError, match=r"'x' is mostly numbers.*row 3 holds 'oops'"):
        numbers_in_text("x", pd.Series([1.5, 2, "oops"]))


@pytest.mark.parametrize("values", [["a", "b", "1"], ["00501", "10001"], ["2024-01-02"], ["NA", None], []])
def test_labels_and_codes_are_not_numbers(values):
    assert numbers_in_text("x", pd.Series(values, dtype=object)) is None
