import hosts
import pytest


@pytest.fixture
def host(tmp_path):
    with hosts.host(tmp_path) as made:
        yield made
