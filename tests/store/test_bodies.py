import pytest

from store.bodies import Compressor, decompress
from store.errors import StoreError

BODY = b"".join(b"line %d\n" % number for number in range(50_000))


def test_a_body_comes_back_whole():
    assert decompress(Compressor().compress(BODY)) == BODY


@pytest.mark.parametrize("kept", [0, 20, -2000, -1])
def test_a_body_that_is_cut_off_is_refused(kept):
    with pytest.raises(StoreError, match="damaged"):
        decompress(Compressor().compress(BODY)[:kept])
