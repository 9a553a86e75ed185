"""What `berth up` refuses before it creates anything. tests/system/vm has the rest."""

import socket

import pytest

pytestmark = pytest.mark.local


@pytest.mark.parametrize("words, cause", [
    ("--memory 2", "--memory needs --vm"),
    ("--vm --memory 0", "from 1"),
    ("--vm --memory -1", "from 1"),
    ("--vm --memory 0.5", "from 1"),
    ("--port 3000 --port 3000:80", "clashes"),
    ("--port 4096 --opencode", "clashes"),
    ("--ref main", "need --repo"),
    ("--repo https://site.test/app.git --folder .", "not both"),
    ("../elsewhere", "name"),
])
def test_a_usage_error_creates_nothing(api, berth, words, cause):
    result = berth.attempt("up", *words.split())
    assert result.returncode == 2 and cause in result.stderr.decode()
    assert api.names() == []


def test_a_local_port_that_is_in_use_is_a_usage_error(api, berth):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        words = "up", "--port", f"{taken.getsockname()[1]}:80"
        result = berth.attempt(*words)
    assert result.returncode == 2 and b"--port LOCAL:PORT" in result.stderr
    assert b"makes containers" in berth.attempt(*words).stderr
    assert api.names() == []
