"""Images and prebuilds, which are made in a sandbox and captured."""

import pytest
import yaml

from support import vendors
from support.agents import Agent, failure, hook, phases
from support.cli import Cli
from support.client import refused
from support.vendors import captures, machine_of, on
from support.wait import until, until_empty

DOCKERFILE = """FROM base
ARG WORD=built
ENV TOOL=/opt/tool
WORKDIR $TOOL
COPY --chmod=755 run.sh notes/ ./
RUN echo $WORD $(id -u) > made && useradd --create-home builder
USER builder
RUN echo $HOME > ~/home
"""
FILES = {"run.sh": hook("echo ran"), "notes/first": "noted\n"}


@pytest.fixture
def broker_config():
    return {"daytona_prebuilds_enabled": True}


@pytest.fixture
def builder(scratch, provider):
    return Agent(scratch, "builder", DOCKERFILE, FILES, internet=provider == "opencomputer",
                 environment={"verifyCommand": "/opt/tool/run.sh"})


def origin_of(vendor, sandbox):
    origin = machine_of(vendor, sandbox)["origin"]
    return next(each for each in captures(vendor) if origin in (each["id"], each["name"]))


def test_a_dockerfile_is_run_in_a_sandbox_and_captured(berth, api, vendor, provider, builder):
    berth("deploy", builder.file)
    until_empty(vendor.sandboxes, "machines")
    sandbox = api.create(agent="builder")
    assert sandbox.run("id -un; pwd; ./run.sh; cat first made /home/builder/home; echo $TOOL $WORD"
                       ).split("\n") == ["builder", "/opt/tool", "ran", "noted", "built 0",
                                         "/home/builder", "/opt/tool"]
    assert sandbox.names("/workspace") == [] and "berth-context" not in sandbox.names("/var/tmp")
    if provider == "daytona":
        assert origin_of(vendor, sandbox)["source_state"] == "stopped"


@on("e2b")
def test_what_cannot_be_done_that_way_is_refused_by_name(berth, api, scratch):
    for number, (dockerfile, named) in enumerate([
            ("FROM base AS first\nFROM base\nCOPY --from=first /bin /copy\n", "COPY --from"),
            ("FROM scratch\nENV A=1\n", "FROM scratch"),
            ("FROM base\nRUN --mount=type=cache,target=/cache true\n", "--mount"),
            ("FROM debian:12\nRUN true\n", "FROM debian:12"),
            ("FROM base\nRUN exit 7\n", "RUN exit 7' exited with 7")]):
        agent = Agent(scratch, f"agent{number}", dockerfile)
        assert named in failure(berth.attempt("deploy", agent.file))
    assert "takes no image from the broker" in failure(
        berth.attempt("image", "pull", "localhost:1/image"), 125)


@on("modal")
def test_steps_have_the_builds_grant(berth, scratch):
    dockerfile = "FROM base\nRUN curl -sm 2 --noproxy '*' http://203.0.113.10/\n"
    agent = Agent(scratch, "builder", dockerfile)
    assert "exited with" in failure(berth.attempt("deploy", agent.file))
    agent.change(internet="enabled")
    berth("deploy", agent.file)


@pytest.mark.parametrize("provider, settings, name", [
    ("daytona", {}, "daytona-large"), ("e2b", {"templates": ["ours"]}, "ours"),
    ("modal", {"missing_images": ["absent"]}, "python:3.13"),
    ("opencomputer", {"snapshots": ["ours"]}, "ours"), ("vercel", {}, "team/project/ours")])
def test_the_operator_can_name_an_image_that_the_vendor_has(api, vendor, settings, name):
    vendor.set(**settings)
    assert api.create(image=name).run("echo hi") == "hi"
    with refused("image_not_found", mentioning="absent"):
        api.create(image="absent")


def test_a_sandbox_starts_from_the_prebuild(berth, api, vendor, provider, cloner, remote):
    remote.commit({".berth/setup.sh": hook("echo once >> /work/built")})
    cloner.change(prebuild=True)
    build = berth.json("deploy", cloner.file)["prebuild"]["serving"]
    sandbox = api.create(agent="coder")
    assert sandbox.run("cat /work/built") == "once"
    assert sandbox.describe()["prebuild"] == build["id"] and "setup" not in phases(sandbox)
    artifact = origin_of(vendor, sandbox)
    assert provider != "daytona" or artifact["source_state"] == "stopped"

    vendor.act("lose_artifact", artifact["id"])
    fallback = api.create(agent="coder")
    assert fallback.run("cat /work/built") == "once" and "setup" in phases(fallback)


@on("daytona")
def test_daytona_admits_no_build_or_prebuilt_boot_by_default(broker, berth, api, builder, cloner,
                                                             remote):
    remote.commit({".berth/setup.sh": hook("true")})
    cloner.change(prebuild=True)
    berth("deploy", cloner.file)
    text = broker.config_file.read_text()
    broker.config_file.write_text(text.replace("daytona_prebuilds_enabled: true\n", ""))
    broker.restart()
    berth.env["SANDBOX_BROKER_URL"] = broker.url

    assert b"daytona_prebuilds_enabled: true" in berth.attempt("deploy", builder.file).stderr
    sandbox = api.create(agent="coder")
    sandbox.run(["true"])
    assert "prebuild" not in sandbox.describe() and "setup" in phases(sandbox)
    broker.config_file.write_text(text)
    broker.restart()


@on("vercel")
def test_a_build_on_vercel_ends_in_time_to_be_captured(start_broker, scratch):
    """tests/unit/broker has it that 45 minutes leave 35."""
    broker = start_broker({"providers": {"vercel": {"max_lifetime": "4s"}}})
    agent = Agent(scratch, "builder", "FROM base\nRUN sleep 300\n")
    variables = {"SANDBOX_BROKER_URL": broker.url, "SANDBOX_BROKER_TOKEN": broker.token}
    with Cli(scratch, variables) as berth:
        assert "longer than its timeout of 3" in failure(berth.attempt("deploy", agent.file))


@on("e2b")
def test_after_a_switch_the_old_providers_images_are_cleaned_up_there(
        broker, berth, api, vendor, stand_in, builder):
    def switch(**providers):
        config = {"sandbox_provider": "modal", "providers": providers,
                  "egress": {"ca_file": str(authorities)},
                  "lifecycle": {"reconcile_interval": "100ms"}}
        broker.config_file.write_text(yaml.safe_dump(config))
        broker.restart()
        berth.env["SANDBOX_BROKER_URL"] = broker.url

    berth("deploy", builder.file)
    new = stand_in("modal")
    authorities = vendors.authorities_of(broker.home.parent, vendor, new)
    switch(modal=vendors.options_for(new))
    berth("deploy", builder.file)
    assert api.create(agent="builder").run("./run.sh") == "ran"
    [pending] = until(lambda: [each for each in api.items("/v1/cleanups") if "obstacle" in each],
                      "the cleanup has been tried")
    assert pending["provider"] == "e2b" and "providers.e2b" in pending["obstacle"]
    assert len(captures(vendor)) == len(captures(new)) == 1

    switch(modal=vendors.options_for(new), e2b=vendors.options_for(vendor))
    until_empty(lambda: api.items("/v1/cleanups"), "cleanups pending")
    assert captures(vendor) == [] and len(captures(new)) == 1
    api.remove_everything()
