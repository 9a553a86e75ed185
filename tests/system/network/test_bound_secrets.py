"""A secret that is bound to a host reaches that host, and nothing else."""

import signal

import pytest

from support.egress import CURL, allowing, decisions, fetch, verdicts
from support.world import OTHER_PUBLIC, PUBLIC

VALUE = "sk-real-0123456789abcdef"
EVERYWHERE = {"mode": "open"}


def bind(api, *hosts, value=VALUE, **fields):
    api.request("PUT", "/v1/secrets/KEY", body={"value": value, "hosts": list(hosts), **fields})


@pytest.fixture
def sandbox(api):
    bind(api, "site.test")
    return api.create(egress=EVERYWHERE, secrets=["KEY"])


def send(sandbox, url, *options, header="Authorization"):
    return sandbox.exec(["sh", "-c", f'exec "$@" -H "{header}: Bearer $KEY"', "-", *CURL, *options,
                         url])


def last_seen(server, header="Authorization"):
    return server.requests[-1].headers[header].removeprefix("Bearer ")


def has_seen_the_value(world):
    return any(VALUE in str(each.headers) for each in world.http.requests + world.https.requests)


def test_only_https_to_the_bound_host_gets_the_value(world, broker, sandbox):
    placeholder = sandbox.run("echo $KEY")
    assert placeholder.startswith("berth_placeholder_")
    for url, server in [("https://other.test/", world.https), ("https://a.site.test/", world.https),
                        ("http://site.test/", world.http)]:
        assert send(sandbox, url)["exitCode"] == 0
        assert last_seen(server) == placeholder
    assert send(sandbox, f"https://{PUBLIC}/", "--insecure", "-H", "Host: site.test")["stdout"]
    assert not has_seen_the_value(world)

    assert send(sandbox, "https://site.test/")["stdout"] == "hello from site.test"
    assert last_seen(world.https) == VALUE
    assert VALUE not in broker.log() + str(decisions(sandbox))


def test_a_sandbox_that_does_not_name_it_gains_nothing_from_the_placeholder(world, api, sandbox):
    placeholder = sandbox.run("echo $KEY")
    other = api.create(egress=EVERYWHERE, env={"KEY": placeholder})
    send(other, "https://site.test/")
    assert last_seen(world.https) == placeholder


def test_a_binding_is_no_grant(world, api, sandbox):
    closed = api.create(egress=allowing("other.test"), secrets=["KEY"])
    assert send(closed, "https://site.test/")["exitCode"] != 0
    assert world.https.connections == 0
    assert send(sandbox, "https://site.test/")["exitCode"] == 0


def test_the_dialled_name_the_tls_name_and_host_must_agree(world, sandbox):
    other_host = send(sandbox, "https://site.test/", "-H", "Host: other.test")
    assert "Host was 'other.test'" in other_host["stdout"]
    other_tls_name = send(sandbox, "https://other.test/", "--insecure", "--connect-to",
                          "::site.test:", "-H", "Host: site.test")
    assert "TLS was 'other.test'" in other_tls_name["stdout"]
    assert "name_mismatch" in verdicts(sandbox, "site.test")
    assert world.https.requests == []

    for dialled in ("other.test", OTHER_PUBLIC):
        assert send(sandbox, "https://site.test/", "--connect-to", f"::{dialled}:")["exitCode"] == 0
    assert not has_seen_the_value(world)
    send(sandbox, "https://site.test/")
    assert has_seen_the_value(world)


def test_the_hosts_certificate_is_verified(world, api, sandbox):
    bind(api, "forged.test", "site.test")
    assert "certificate" in send(sandbox, "https://forged.test/", "--insecure")["stdout"]
    assert world.https.requests == []
    send(sandbox, "https://site.test/", "--insecure")
    assert has_seen_the_value(world)


def test_the_value_does_not_come_back_or_follow_a_redirect(world, sandbox):
    placeholder = sandbox.run("echo $KEY")
    assert placeholder in send(sandbox, "https://other.test/reflect", "-i")["stdout"]
    reflected = send(sandbox, "https://site.test/reflect", "-i")["stdout"]
    assert "200 OK" in reflected and VALUE not in reflected
    assert last_seen(world.https) == VALUE
    assert "TRACE" in send(sandbox, "https://site.test/", "-X", "TRACE")["stdout"]
    moved = send(sandbox, "https://site.test/elsewhere", "--location-trusted")
    assert (moved["stdout"], last_seen(world.https)) == ("hello from other.test", placeholder)


def test_it_goes_only_in_the_header_that_is_meant_for_it(world, api, sandbox):
    send(sandbox, "https://site.test/", header="X-Token")
    assert not has_seen_the_value(world)
    bind(api, "site.test", header="X-Token")
    send(sandbox, "https://site.test/", header="X-Token")
    assert last_seen(world.https, "X-Token") == VALUE


def test_a_new_value_or_a_removal_holds_from_the_next_request(world, broker, api, sandbox):
    placeholder = sandbox.run("echo $KEY")
    api.request("PUT", "/v1/secrets/KEY", body={"value": "rotated-value"})  # It stays bound.
    broker.restart(signal.SIGKILL)
    assert sandbox.run("echo $KEY") == placeholder
    send(sandbox, "https://site.test/")
    assert last_seen(world.https) == "rotated-value"
    api.delete("/v1/secrets/KEY")
    fetch(sandbox, "https://site.test/", "-H", f"Authorization: Bearer {placeholder}")
    assert last_seen(world.https) == placeholder


def test_a_kept_connection_closes_when_the_hosts_does(sandbox):
    assert sandbox.run(["python3", "-c", """import http.client, os, urllib.parse
proxy = urllib.parse.urlsplit(os.environ.get("HTTPS_PROXY", "")).netloc
kept = http.client.HTTPSConnection(proxy or "site.test", timeout=20)
if proxy:
    kept.set_tunnel("site.test")
kept.request("GET", "/then-close")
kept.getresponse().read()
print(kept.sock.recv(1))"""]) == "b''"


def test_one_connection_carries_many_requests_and_large_bodies(world, broker, sandbox, large_size):
    assert fetch(sandbox, "https://site.test/[1-20]")["stdout"].count("hello") == 20
    assert world.https.connections == 1
    with broker.flat_memory():
        received = sandbox.run(f"curl -s https://site.test/zeros/{large_size} | wc -c")
    assert int(received) == large_size


@pytest.mark.native
def test_python_and_node_trust_the_broker_too(world, sandbox):
    sandbox.run(["python3", "-c", """import os, urllib.request as web
web.urlopen(web.Request('https://site.test/', headers={'X-Api-Key': os.environ['KEY']}))"""])
    assert last_seen(world.https, "X-Api-Key") == VALUE
    sandbox.run(["node", "-e", "fetch('https://site.test/', "
                 "{headers: {Authorization: `Bearer ${process.env.KEY}`}})"])
    assert last_seen(world.https) == VALUE
