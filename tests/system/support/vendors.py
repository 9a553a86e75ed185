"""The hosted providers, each with a stand-in for its vendor or, on request, a real account."""

from pathlib import Path

import pytest
import yaml

NAMES = ("daytona", "e2b", "modal", "opencomputer", "vercel")


def on(*names):
    """Marks a test that runs on these providers, or on all five."""
    return pytest.mark.parametrize("provider", names or NAMES)


def options_for(vendor):
    """What providers.NAME needs to reach a stand-in."""
    has_prefix = vendor.name in ("daytona", "opencomputer")
    options = {"url": vendor.tls_url + "/api" * has_prefix}
    if vendor.name == "modal":
        return {**options, **dict(zip(("token_id", "token_secret"), vendor.key.split(":")))}
    if vendor.name == "vercel":
        return {**options, "token": vendor.key, "team_id": vendor.team,
                "project_id": vendor.project}
    return {**options, "api_key": vendor.key}


def read_accounts(path):
    """A berth.yaml, with only what leads to the vendors."""
    given = yaml.safe_load(Path(path).read_text())
    return {"providers": {name: given["providers"][name] for name in NAMES
                          if name in given["providers"]},
            "egress": given.get("egress", {})}


def configure(config, name, options):
    """Adds a provider's options to a configuration, beneath those that it has."""
    providers = config.setdefault("providers", {})
    providers[name] = {**options, **providers.get(name, {})}
    if config["sandbox_provider"] == "opencomputer":
        config.setdefault("default_egress", "open")


def captures(vendor):
    """Its snapshots. Modal also keeps what it has built."""
    return [each for each in vendor.artifacts() if each.get("kind") != "build"]


def machine_of(vendor, sandbox):
    """There must be just one."""
    [machine] = [each for each in vendor.sandboxes() if sandbox.id in str(each)]
    return machine


def authorities_of(folder, *vendors):
    """A file with which a broker trusts all these."""
    path = folder / "authorities.pem"
    path.write_text("".join(Path(vendor.ca_file).read_text() for vendor in vendors))
    return path
