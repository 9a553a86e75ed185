"""A broker whose host reaches the internet through a proxy."""

from support.egress import allowing, decisions, fetch, reaches
from support.world import BEHIND_THE_PROXY, PRIVATE, PROXY

URL = f"http://staff:p%40ss@{PROXY}:3128"


def asked_of(proxy):
    return [f"{each.method} {each.target}" for each in proxy.requests]


def test_allowed_hosts_go_through_it_and_others_nowhere(world, start_broker):
    broker = start_broker(env={"HTTPS_PROXY": URL})
    sandbox = broker.api.create(egress=allowing("site.test", BEHIND_THE_PROXY))
    for url in ("https://site.test/", "http://site.test/", f"https://{BEHIND_THE_PROXY}/"):
        assert reaches(sandbox, url), url
    assert not reaches(sandbox, "https://other.test/")
    assert asked_of(world.proxy) == ["CONNECT site.test:443", "GET http://site.test:80/",
                                     f"CONNECT {BEHIND_THE_PROXY}:443"]
    assert "p%40ss" not in sandbox.run(["env"]) + broker.log()


def test_it_is_no_way_into_a_private_range_and_exceptions_go_direct(world, start_broker):
    api = start_broker({"egress": {"proxy": URL, "no_proxy": ["corp.test"]}}).api
    assert not reaches(api.create(egress={"mode": "open"}), f"http://{PRIVATE}/")
    assert reaches(api.create(egress=allowing("wiki.corp.test", PRIVATE)), "http://wiki.corp.test/")
    assert asked_of(world.proxy) == []


def test_a_bound_secret_works_through_it(world, start_broker):
    api = start_broker({"egress": {"proxy": URL}}).api
    api.request("PUT", "/v1/secrets/KEY", body={"value": "real", "hosts": [BEHIND_THE_PROXY]})
    sandbox = api.create(egress=allowing(BEHIND_THE_PROXY), secrets=["KEY"])
    sandbox.run(f'curl -sSf -H "X-Api-Key: $KEY" https://{BEHIND_THE_PROXY}/')
    assert world.https.requests[0].headers["X-Api-Key"] == "real"


def test_its_refusal_is_in_the_log(start_broker):
    api = start_broker({"egress": {"proxy": f"{PROXY}:3128"}}).api
    sandbox = api.create(egress=allowing("site.test"))
    assert fetch(sandbox, "https://site.test/")["exitCode"] != 0
    [failure] = [each for each in decisions(sandbox) if each["verdict"] == "failed"]
    assert "the company's proxy answered" in failure["detail"] and "407" in failure["detail"]
