import signal

import hosts
import pytest

# A shell starts its background jobs with SIGINT ignored, which every workload would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def host(tmp_path):
    with hosts.host(tmp_path) as made:
        yield made
