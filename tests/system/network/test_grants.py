"""What each grant reaches, and how a change takes effect."""

import hashlib
import os
import signal

import pytest

from support.client import refused
from support.egress import allowing, decisions, fetch, grant, reaches, talk_to, talker, verdicts
from support.lifecycle import events, metrics
from support.world import BROKERS_HOST, OTHER_PUBLIC, PRIVATE, PUBLIC, PUBLIC_IPV6

OPEN = {"mode": "open"}
OFF = {"mode": "off"}


def test_nothing_is_reached_or_looked_up_until_it_is_granted(world, sandbox):
    assert sandbox.describe()["egress"]["mode"] == "off"
    assert not reaches(sandbox, "http://site.test/")
    assert not reaches(sandbox, f"http://{PUBLIC}/")
    assert (world.resolver.asked, world.http.connections) == (set(), 0)
    grant(sandbox, allowing("site.test"))
    assert reaches(sandbox, "http://site.test/")
    assert world.resolver.asked == {"site.test"}


def test_a_denied_name_is_told_with_the_way_to_allow_it(world, api, berth):
    sandbox = api.create(name="dev", egress=allowing("site.test"))
    result = fetch(sandbox, "https://other.test/")
    # curl's codes for a name that is not found and for a proxy's refusal. Neither is a timeout.
    assert result["exitCode"] in (6, 22, 56)
    [denial] = result["egressDenied"]
    assert (denial["host"], denial["verdict"]) == ("other.test", "not_granted")
    assert "egressDenied" not in fetch(sandbox, "https://site.test/")
    assert world.resolver.asked == {"site.test"}

    assert denial["detail"] in berth("egress", "dev", "log")
    failed = berth.attempt("exec", "dev", "--", "curl", "-sf", "https://other.test/")
    assert denial["detail"] in failed.stderr.decode()
    assert berth.shell(denial["detail"].split("`")[1]).returncode == 0
    assert reaches(sandbox, "https://other.test/") and reaches(sandbox, "https://site.test/")


def test_each_kind_of_rule_allows_what_it_names_and_no_more(sandbox):
    urls = ["http://site.test/", "https://site.test/", "http://a.site.test/", "http://other.test/",
            f"http://{PUBLIC}/", f"http://{OTHER_PUBLIC}/", f"http://[{PUBLIC_IPV6}]/",
            "http://six.test/"]
    for rule, expected in [("SITE.test.", [0, 1]), ("site.test:443", [1]), ("*.site.test", [2]),
                           (PUBLIC, [4]), ("203.0.113.16/28:80", [5]), ("2001:db8:1::/48", [6]),
                           ("six.test", [7])]:
        grant(sandbox, allowing(rule))
        assert [index for index, url in enumerate(urls) if reaches(sandbox, url)] == expected, rule


def test_open_leaves_the_host_and_private_ranges_closed_until_they_are_listed(world, api):
    sandbox = api.create(egress=OPEN)
    assert reaches(sandbox, "http://other.test/") and reaches(sandbox, f"http://{PUBLIC}/")
    closed = {"http://wiki.corp.test/": PRIVATE, f"http://{PRIVATE}/": "10.77.0.0/16",
              "http://loopback.test:8080/": "127.0.0.1:8080",
              "http://host.test:8080/": BROKERS_HOST, f"http://[::ffff:{PRIVATE}]/": PRIVATE}
    before = world.http.connections
    assert [url for url in closed if reaches(sandbox, url)] == []
    assert (world.http.connections, world.hosts_own_site.connections) == (before, 0)
    assert verdicts(sandbox, "wiki.corp.test") == {"closed_address"}
    for url, rule in closed.items():
        grant(sandbox, {**OPEN, "allow": [rule]})
        assert reaches(sandbox, url), url


def test_an_allowed_name_does_not_open_the_address_that_it_leads_to(world, api):
    sandbox = api.create(egress=allowing("wiki.corp.test"))
    [denial] = fetch(sandbox, "http://wiki.corp.test/")["egressDenied"]
    assert (denial["verdict"], denial["address"]) == ("closed_address", PRIVATE)
    assert world.http.connections == 0
    grant(sandbox, allowing(PRIVATE), add=True)
    # Only the company's resolver knows it.
    assert reaches(sandbox, "http://wiki.corp.test/")


def test_the_api_is_closed_unless_its_very_port_is_listed(broker, api):
    port = api.address[1]
    sandbox = api.create(egress={**OPEN, "allow": ["127.0.0.0/8"]})
    health = f"http://loopback.test:{port}/healthz"
    assert reaches(sandbox, "http://loopback.test:8080/")
    assert "the broker's own API" in fetch(sandbox, health)["egressDenied"][0]["detail"]
    grant(sandbox, allowing(f"127.0.0.1:{port}"), add=True)
    assert '"ok"' in fetch(sandbox, health)["stdout"]


def test_a_change_closes_what_it_forbids_and_nothing_else(api):
    sandbox = api.create(egress=allowing("site.test", "other.test"))
    kept, cut = talk_to(sandbox, "site.test"), talk_to(sandbox, "other.test")
    grant(sandbox, allowing("site.test"))
    cut.wait_for("closed")
    kept.send(b"still here")
    kept.wait_for("still here")
    assert verdicts(sandbox, "other.test") == {"allowed", "withdrawn"}
    grant(sandbox, OFF)
    kept.wait_for("closed")
    assert [each["type"] for each in events(api)].count("egress.changed") == 2


def test_a_grant_reaches_a_command_that_is_already_running(sandbox):
    process = sandbox.start("read _; curl -sS http://site.test/", openStdin=True)
    grant(sandbox, allowing("site.test"))
    process.send(b"\n")
    process.wait_for("hello from site.test")


def test_each_boot_has_the_stored_grant(broker, api):
    def reached():
        return [host for host in ("site.test", "other.test") if reaches(sandbox, f"http://{host}/")]

    sandbox = api.create(egress=allowing("site.test"))
    assert reached() == ["site.test"]
    broker.restart(signal.SIGKILL)
    assert reached() == ["site.test"]
    sandbox.stop()
    grant(sandbox, allowing("other.test"))
    assert sandbox.state() == "stopped"
    broker.restart()
    assert reached() == ["other.test"]
    sandbox.pause()
    grant(sandbox, OFF)
    assert reached() == []
    assert verdicts(sandbox, "site.test") == {"allowed", "not_granted"}


@pytest.mark.parametrize("broker_config", [{"default_egress": ["site.test"]}], ids=[""])
def test_default_egress_is_for_sandboxes_that_name_none(api):
    assert reaches(api.create(), "http://site.test/")
    assert not reaches(api.create(egress=OFF), "http://site.test/")


def test_bytes_pass_unchanged_and_each_direction_ends_by_itself(api):
    sandbox = api.create(egress=allowing("site.test"))
    data = os.urandom(8 << 20)
    sandbox.write("data", data)
    printed = sandbox.run(["sh", "-c", '"$@" < data | sha256sum', "-", *talker("site.test")])
    assert printed[:64] == hashlib.sha256(b"hello\n" + data + b"bye\nclosed\n").hexdigest()


def test_a_large_download_leaves_the_brokers_memory_flat(broker, api, large_size):
    sandbox = api.create(egress=allowing("site.test"))
    assert reaches(sandbox, "https://site.test/")
    with broker.flat_memory():
        received = sandbox.run(f"curl -s https://site.test/zeros/{large_size} | wc -c")
    assert int(received) == large_size


def test_many_connections_at_once_are_each_served_and_counted(world, api):
    sandbox = api.create(egress=allowing("site.test"))
    pages = sandbox.run("curl -sS --parallel --parallel-immediate --parallel-max 200 "
                        "-H 'Connection: close' 'http://site.test/[1-400]'")
    assert pages.count("hello from site.test") == world.http.connections == 400
    assert [each["count"] for each in decisions(sandbox) if each.get("port") == 80] == [400]
    assert metrics(api)['berth_egress_decisions_total{verdict="allowed"}'] >= 400


def test_an_allowed_host_that_does_not_answer_is_logged_as_such(api):
    sandbox = api.create(egress=allowing("site.test", "absent.test"))
    assert fetch(sandbox, "http://site.test:81/")["egressDenied"][0]["verdict"] == "failed"
    assert not reaches(sandbox, "http://absent.test/")
    details = {each["host"]: each["detail"] for each in decisions(sandbox)
               if each["verdict"] == "failed"}
    assert "refused" in details["site.test"] and "cannot look it up" in details["absent.test"]


@pytest.mark.native
def test_a_bad_rule_is_refused_with_advice_and_changes_nothing(api):
    sandbox = api.create(egress=allowing("site.test"))
    for rule, advice in [("https://site.test/x", "leave out the scheme"), ("*", "`open`"),
                         ("bücher.test", "xn--"), ("site.test:0", ":PORT"), ("10.0.0.0/33", "/16")]:
        with refused("invalid_request", mentioning=advice):
            grant(sandbox, allowing("other.test", rule))
    assert sandbox.describe()["egress"] == allowing("site.test")


@pytest.mark.native
def test_on_native_no_program_needs_proxy_variables(api, capabilities):
    assert capabilities["egressPath"] == "transparent"
    sandbox = api.create(egress=allowing("site.test", PUBLIC))
    assert "proxy" not in sandbox.run(["env"]).lower()
    assert sandbox.run("grep -o '[a-z0-9]*:' /proc/net/dev") == "lo:"
    for host in ("site.test", PUBLIC):
        assert sandbox.run(["bash", "-c", f"head -n 1 < /dev/tcp/{host}/7000"]) == "hello"
    # Also over TCP, and from a resolver of the program's own choice.
    assert sandbox.run("getent ahostsv4 site.test", env={"RES_OPTIONS": "use-vc"})
    assert sandbox.run(["node", "-e", f"""
        const resolver = new dns.promises.Resolver();
        resolver.setServers(['{OTHER_PUBLIC}']);
        resolver.resolve4('site.test').then(found => console.log(`${{found.length}}`))"""]) == "1"


@pytest.mark.native
def test_the_sandboxs_own_loopback_stays_its_own(world, api):
    sandbox = api.create(egress={**OPEN, "allow": ["127.0.0.1"]})
    assert not reaches(sandbox, "http://127.0.0.1:8080/")
    assert reaches(sandbox, "http://loopback.test:8080/")
    assert world.hosts_own_site.connections == 1


@pytest.mark.native
def test_a_fork_has_the_grant_and_can_lose_it_alone(api):
    sandbox = api.create(egress=allowing("site.test"))
    sandbox.wake()
    [fork] = sandbox.fork()
    assert reaches(fork, "http://site.test/")
    grant(fork, OFF)
    assert not reaches(fork, "http://site.test/") and reaches(sandbox, "http://site.test/")
