"""Only the operator grants egress."""

import pytest

from support.client import refused
from support.egress import allowing, fetch, grant, reaches, talk_to
from support.members import acting_for, add_member
from support.world import PRIVATE

pytestmark = pytest.mark.native


def set_ceiling(api, egress):
    api.request("PATCH", "/v1/tokens/ci", body={"egress": egress})


def test_a_members_attempt_is_refused_and_the_operator_can_grant_it(api, berth):
    member = add_member(api, "ci")
    sandbox = member.create(name="dev")
    for wanted in (allowing("site.test"), {"mode": "open"}):
        with refused("forbidden", mentioning="ask the operator") as problem:
            member.create(egress=wanted)
        assert problem["status"] == 403
        with refused("forbidden", mentioning="ask the operator"):
            grant(sandbox, wanted)
    [denial] = fetch(sandbox, "http://site.test/")["egressDenied"]
    assert berth.shell(denial["detail"].split("`")[1]).returncode == 0
    assert reaches(sandbox, "http://site.test/")

    # It was granted to that one sandbox.
    [fork] = sandbox.fork()
    assert not reaches(fork, "http://site.test/")
    grant(sandbox, {"mode": "off"})
    with refused("forbidden"):
        grant(sandbox, allowing("site.test"))


def test_a_member_chooses_within_its_ceiling(api):
    member = add_member(api, "ci", egress=allowing("*.site.test", "other.test:443"))
    assert not reaches(member.create(), "http://a.site.test/")
    assert reaches(member.create(egress=allowing("a.site.test")), "http://a.site.test/")
    for beyond in ("site.test", "other.test", "*.test"):
        with refused("forbidden", mentioning=beyond):
            member.create(egress=allowing("a.site.test", beyond))


def test_an_open_ceiling_does_not_reach_private_ranges(api, berth):
    member = add_member(api, "ci", egress={"mode": "open"})
    assert reaches(member.create(egress=allowing("site.test")), "http://site.test/")
    assert not reaches(member.create(egress=allowing("0.0.0.0/0")), f"http://{PRIVATE}/")
    with refused("forbidden"):
        member.create(egress=allowing(PRIVATE))
    berth("token", "set", "ci", "--add", "--egress", "10.77.0.0/16")
    assert api.get("/v1/tokens/ci")["egress"] == {"mode": "open", "allow": ["10.77.0.0/16"]}
    assert reaches(member.create(egress=allowing(PRIVATE)), f"http://{PRIVATE}/")


def test_lowering_the_ceiling_closes_what_the_member_chose_but_not_what_it_was_given(api):
    member = add_member(api, "ci", egress={"mode": "open"})
    chosen, given = member.create(egress={"mode": "open"}), member.create()
    grant(acting_for(api, "ci").sandbox(given.name), allowing("other.test"))
    connection = talk_to(chosen, "other.test")
    set_ceiling(api, allowing("site.test"))
    connection.wait_for("closed")
    assert chosen.describe()["egress"] == allowing("site.test")
    assert reaches(chosen, "http://site.test/") and reaches(given, "http://other.test/")


@pytest.mark.parametrize("broker_config", [{"default_egress": ["site.test"]}], ids=[""])
def test_default_egress_is_a_members_too_until_it_is_taken_away(broker, api):
    member = add_member(api, "ci")
    sandbox = member.create()
    assert reaches(sandbox, "http://site.test/")
    broker.config_file.write_text("default_egress: off")
    broker.restart()
    member.address = api.address
    assert not reaches(sandbox, "http://site.test/")
