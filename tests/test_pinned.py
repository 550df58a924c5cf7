import numpy as np
import pytest

import pinned

CASES = pinned.cases()


@pytest.mark.parametrize("case", CASES)
def test_results_are_as_pinned(case):
    with np.load(pinned.FILE) as stored:
        names = stored[f"{case} names"].item().decode().split("\n")
        expected = stored[f"{case} values"]
    found = pinned.numbers(CASES[case]())
    assert list(found) == names
    ends = np.cumsum([len(values) for values in found.values()])
    for name, values in zip(names, np.split(expected, ends[:-1]), strict=True):
        np.testing.assert_allclose(found[name], values, rtol=1e-6, atol=1e-8, err_msg=name)
