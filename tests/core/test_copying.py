from array import array

import numpy as np
import pytest

from scheduler.core.copying import Copier


@pytest.mark.parametrize("rows", [3, 2])  # pages may have been added since it was got ready
def test_a_copy_has_the_columns_type_and_values_and_leaves_it_free_to_grow(rows):
    copier = Copier(rows, 2)
    columns = [array("q", [7, 0, 2**40]), array("d", [0.5, np.inf, -1]), array("d", [1, 2, 3])]
    copies = [copier.copy(column) for column in columns]
    for column in columns:
        column[0] = 9
        column.append(9)
    assert [copy.tolist() for copy in copies] == [[7, 0, 2**40], [0.5, np.inf, -1], [1, 2, 3]]
    assert [copy.dtype for copy in copies] == [np.int64, np.float64, np.float64]
