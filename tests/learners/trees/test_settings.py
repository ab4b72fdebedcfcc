import msgspec
import pytest

from learners.registry import LEARNERS


@pytest.mark.parametrize("name", ["orf", "learnpp", "ilvq"])
def test_settings_decode_within_their_bounds(name):
    assert msgspec.convert({"seed": 7}, LEARNERS[name]).seed == 7
    with pytest.raises(msgspec.ValidationError, match="seed"):
        msgspec.convert({"seed": -1}, LEARNERS[name])
