"""What a pod of the pool can meet while it waits."""

import pytest

from support.client import refused
from support.lifecycle import metrics
from support.wait import until

pytestmark = [pytest.mark.kubernetes, pytest.mark.full]


@pytest.fixture
def broker_config():
    return {"pool": {"size": 1}, "providers": {"kubernetes": {"unenforced_policy": None}}}


@pytest.fixture
def spare(site, broker, api):
    """Its pod's name."""
    with site.cluster.enforcing_policies():
        for _ in range(2):
            sandbox = api.create()
            sandbox.wake()
            sandbox.remove()
        until(lambda: metrics(api)["berth_pool_machines"] and len(site.pods()) == 1,
              "there is only a spare")
        yield site.pods()[0]["metadata"]["name"]
    broker.restart()


def test_a_spare_is_refused_once_its_policy_is_gone(site, api, spare):
    site.cluster.request("DELETE", f"{site.policies_path}/berth-sandboxes")
    sandbox = api.create()
    assert sandbox.id in spare
    with refused("unsupported", mentioning="deploy/kubernetes/policies.yaml"):
        sandbox.run("true")


def test_an_evicted_spare_is_replaced(site, api, spare):
    site.cluster.request("POST", f"{site.path}/pods/{spare}/eviction",
                         {"apiVersion": "policy/v1", "kind": "Eviction",
                          "metadata": {"name": spare}})
    until(lambda: {each["metadata"]["name"] for each in site.pods()} - {spare}, "there is another")
    assert api.create().id not in spare


def test_a_spare_makes_way_within_a_quota(site, api, spare):
    quotas = f"{site.path}/resourcequotas"
    site.cluster.request("POST", quotas,
                         {"metadata": {"name": "one"}, "spec": {"hard": {"pods": 1}}})
    until(lambda: site.cluster.request("GET", f"{quotas}/one")["status"].get("used"),
          "the quota is counted")
    assert api.create(settings={"memoryMib": 128}).run("echo ran") == "ran"
