"""Numbers in text, against Python's own parser."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skface.io.tokens import Tokens


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False, allow_subnormal=False), min_size=1),
    st.sampled_from(["%r", "%.6f", "%+.3E", "%.25g"]),
)
def test_numbers_parse_as_python_parses_them(numbers, style):
    words = [style % number for number in numbers]
    parsed = Tokens(" ".join(words).encode()).numbers()
    np.testing.assert_allclose(parsed, [float(word) for word in words], rtol=1e-15, atol=1e-290)


@given(st.text("0123456789+-.eE", min_size=1, max_size=6))
def test_only_numbers_parse(text):
    try:
        expected = float(text)
    except ValueError:
        with pytest.raises(ValueError, match="Line 1"):
            Tokens(text.encode()).numbers()
    else:
        assert Tokens(text.encode()).numbers()[0] == pytest.approx(expected, rel=1e-15)
