"""Tests that what was written for a release works with the build in build/release."""

import sys

import pytest
from surface import BUILD, RELEASES, Site

sys.path.insert(0, str(BUILD / "site"))


@pytest.fixture(scope="session", params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def site(release, tmp_path):
    return Site(release, tmp_path)
