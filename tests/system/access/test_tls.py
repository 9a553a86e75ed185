"""berthd with a certificate."""

import os
import subprocess

import pytest

from support import programs
from support.certificates import Authority
from support.previews import start_dev_server

pytestmark = pytest.mark.native


@pytest.fixture
def authority(scratch):
    return Authority(scratch, "company")


@pytest.fixture
def broker(start_broker, authority):
    certificate, key = authority.issue("localhost")
    return start_broker({"tls": {"certificate": str(certificate), "key": str(key)}},
                        tls=authority.client_context())


@pytest.fixture
def berth(berth, broker, authority):
    berth.env["SANDBOX_BROKER_URL"] = broker.url.replace("127.0.0.1", "localhost")
    berth.env["SSL_CERT_FILE"] = str(authority.certificate)
    return berth


def test_the_cli_runs_commands_and_streams_over_it(broker, berth):
    assert broker.url.startswith("https://")
    data = os.urandom(8 << 20)
    result = berth.attempt("run", "-i", "--", "sh", "-c", "cat; exit 3", input=data)
    assert (result.returncode, result.stdout == data) == (3, True)


def test_the_cli_verifies_the_authority_and_the_name(broker, berth):
    berth("ls")
    for change in ({"SSL_CERT_FILE": "/dev/null"}, {"SANDBOX_BROKER_URL": broker.url}):
        result = berth.attempt("ls", env=change)
        assert result.returncode == 125 and b"certificate" in result.stderr
    plain = berth.attempt("ls", env={"SANDBOX_BROKER_URL": broker.url.replace("https", "http")})
    assert plain.returncode == 125 and b"https" in plain.stderr


def test_previews_are_served_over_it(berth, sandbox):
    url = berth("preview", sandbox.name, str(start_dev_server(sandbox))).strip()
    assert url.startswith("https://")
    assert b'"path"' in berth.host_command(["curl", "-sSf", "--insecure", url]).stdout


def test_a_key_that_does_not_fit_stops_the_start(scratch, authority):
    certificate, key = authority.issue("localhost")[0], authority.issue("other.test")[1]
    config = scratch / "berth.yaml"
    config.write_text(f"tls: {{certificate: {certificate}, key: {key}}}")
    result = subprocess.run([programs.BERTHD, "--config", config, "--listen", "127.0.0.1:0"],
                            env={"BERTH_HOME": scratch / "home", "SANDBOX_BROKER_TOKEN": "t" * 16},
                            capture_output=True, timeout=30)
    assert result.returncode != 0 and b"tls: " in result.stderr
