import pytest

from tests.labeling import seat


@pytest.fixture
def admin(cast, rest):
    return rest(cast.admin)


@pytest.fixture
def experts(cast, rest):
    return seat(rest, cast.ann, cast.bob, cast.cy, cast.dee)
