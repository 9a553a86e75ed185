"""What a profile gives a sandbox, and who may give it that."""

import pytest

from support.agents import failure
from support.client import refused
from support.members import add_member

pytestmark = pytest.mark.native
FETCH = ["--", "curl", "-sS", "http://site.test/"]


def test_a_profile_fills_in_what_the_request_leaves_out(broker, berth, api, agent):
    coder = agent(image="base", workingDirectory="/work/here", env=["MODE=a=b"], idle="never",
                  settings={"memoryMib": 300, "cpuCores": 0.5}, labels={"team": "core"},
                  memory="review", skills="read-only")
    berth("deploy", coder.file)
    broker.restart()
    sandbox = api.create(agent="coder", settings={"memoryMib": 400}, labels={"run": "7"})
    assert sandbox.run('echo "$PWD $MODE"') == "/work/here a=b"
    assert not sandbox.succeeds("touch /skills/new") and sandbox.succeeds("touch /memory/new")
    described = sandbox.description
    assert (described["image"], described["idleTimeoutMs"]) == ("base", 0)
    assert described["settings"] == {"memoryMib": 400, "cpuCores": 0.5, "maxProcesses": 512}
    assert described["labels"] == {"team": "core", "run": "7"}
    assert api.get("/v1/agents/coder")["memory"]["policy"] == "review"


def test_a_file_works_without_a_deploy_and_leaves_the_deployed_profile_alone(berth, agent):
    coder = agent(env=["AGE=old"], skills="read-only")
    script = "[ -w /skills ] || echo $AGE"
    assert berth("run", "--agent", coder.file, "--", "sh", "-c", script) == "old\n"
    berth("deploy", coder.folder)
    coder.change(env=["AGE=new"])
    assert berth("run", "--agent", coder.file, "--", "printenv", "AGE") == "new\n"
    assert berth("run", "--agent", "coder", "--", "printenv", "AGE") == "old\n"


def test_only_listed_variables_are_forwarded_from_the_caller_or_else_from_secrets(
        broker, berth, api, agent):
    berth("deploy", agent(env=["NPM_TOKEN", "GITHUB_TOKEN"]).file)
    show = ["run", "--agent", "coder", "--", "sh", "-c", 'echo "$NPM_TOKEN,$GITHUB_TOKEN,$OTHER"']
    mine = {"NPM_TOKEN": "the-callers-own", "OTHER": "unlisted"}
    assert "forwards GITHUB_TOKEN, which is neither" in failure(berth.attempt(*show, env=mine), 125)
    assert "GITHUB_TOKEN and NPM_TOKEN" in failure(berth.attempt(*show), 125)

    for scope, value in (["--deployment"], "all"), ([], "own"), (["--agent", "coder"], "agents"):
        berth("secret", "set", "GITHUB_TOKEN", value, *scope)
        berth("secret", "set", "NPM_TOKEN", value, *scope)
        assert berth(*show, env=mine) == f"the-callers-own,{value},\n"
    assert berth("run", "--agent", "other", "--secret", "NPM_TOKEN",
                 "printenv", "NPM_TOKEN") == "own\n"

    berth("create", "dev", "--agent", "coder", env=mine)
    berth("create", "dev", "--agent", "coder", env={"NPM_TOKEN": "rotated"})
    broker.restart()
    assert api.sandbox("dev").run("echo $NPM_TOKEN") == "the-callers-own"
    assert not any(b"the-callers-own" in path.read_bytes()
                   for path in broker.home.glob("berth.db*"))
    api.sandbox("dev").remove()
    api.delete("/v1/agents/coder")
    assert {each["scope"] for each in api.items("/v1/secrets")} == {"owner", "deployment"}


def test_a_members_profile_cannot_name_the_operators_variables(berth, api, agent):
    member = add_member(api, "team")
    as_member = {"SANDBOX_BROKER_TOKEN": member.token, "CLOUD_KEY": "the-members"}
    berth("deploy", agent(env=["CLOUD_KEY"]).file, env=as_member)
    show = ["run", "--agent", "coder", "printenv", "CLOUD_KEY"]
    assert berth(*show, env=as_member) == "the-members\n"
    assert "forwards CLOUD_KEY" in failure(
        berth.attempt("--owner", "team", *show, env={"CLOUD_KEY": "the-operators"}), 125)


@pytest.mark.parametrize("broker_config", [{"default_egress": "open"}], ids=[""])
def test_internet_is_off_unless_the_profile_enables_it(berth, agent):
    coder = agent()
    assert berth.attempt("run", "--agent", coder.file, *FETCH).returncode == 6
    coder.change(internet="enabled")
    assert berth("run", "--agent", coder.file, *FETCH) == "hello from site.test"


def test_internet_takes_effect_only_when_the_operator_deploys_or_grants_it(berth, api, agent):
    coder = agent(internet="enabled")
    assert "`berth deploy` grants it" in failure(
        berth.attempt("run", "--agent", coder.file, *FETCH), 6)
    berth("deploy", coder.file)
    assert berth("run", "--agent", coder.file, *FETCH) == "hello from site.test"

    member = add_member(api, "team")
    as_member = {"SANDBOX_BROKER_TOKEN": member.token}

    def members_egress():
        return member.create(agent="coder").description["egress"]

    assert "has not granted" in failure(berth.attempt("deploy", coder.file, env=as_member), 0)
    assert members_egress() == {"mode": "off"}
    berth("token", "set", "team", "--egress", "other.test")
    assert members_egress() == {"mode": "allow", "allow": ["other.test"]}
    berth("--owner", "team", "deploy", coder.file)
    berth("deploy", coder.file, env=as_member)
    berth("token", "set", "team", "--egress", "off")
    assert berth("run", "--agent", "coder", *FETCH, env=as_member) == "hello from site.test"

    coder.change(allow=["10.77.0.10"])
    berth("deploy", coder.file, env=as_member)
    assert members_egress() == {"mode": "open"}
    with refused("forbidden"):
        member.create(agent="other", egress={"mode": "open"})


@pytest.mark.parametrize("broker_config", [{"allowed_providers": ["native", "local"]}], ids=[""])
def test_providers_that_cannot_serve_a_profile_say_so(berth, api, agent):
    member = {"SANDBOX_BROKER_TOKEN": add_member(api, "team").token}
    plain = agent("plain", adapter="local")
    assert "operator's to choose" in failure(berth.attempt("deploy", plain.file, env=member), 125)
    berth("deploy", plain.file)
    berth("run", "--agent", "plain", "true")
    plain.change(internet="disabled")
    assert "cannot enforce" in failure(berth.attempt("deploy", plain.file), 125)
    built = agent("built", dockerfile="FROM base\n")
    for provider, cause in ("local", "cannot build"), ("docker", "not allowed"):
        assert cause in failure(berth.attempt("deploy", built.file, "--provider", provider), 125)
