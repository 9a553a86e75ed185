"""A sandbox's three network fields."""

import ipaddress
import re

from stand_ins.json_service import Refusal, require
from stand_ins.network import SERVER

# The one host on the stand-ins' internet. It has no name, so no domain list reaches it.
INTERNET_HOST = ipaddress.IPv4Address(SERVER)


def _entries(text):
    entries = [each.strip() for each in text.split(",") if each.strip()]
    require(len(entries) <= 10, "An allow list holds at most 10 entries")
    return entries


def _networks(text):
    entries = _entries(text)
    require(all("/" in each for each in entries), "networkAllowList must hold CIDRs")
    try:
        return [ipaddress.IPv4Network(each, strict=False) for each in entries]
    except ValueError as error:
        raise Refusal(400, f"Invalid networkAllowList: {error}")


def read(fields, settings):
    """Those that the request has."""
    kinds = {"networkBlockAll": bool, "networkAllowList": str, "domainAllowList": str}
    policy = {name: fields.get(name, kind) for name, kind in kinds.items() if name in fields}
    require(not (policy and settings["fixed_network"]),
            "Network access is restricted and cannot be overridden at the sandbox level")
    _networks(policy.get("networkAllowList", ""))
    for domain in _entries(policy.get("domainAllowList", "")):
        require(re.fullmatch(r"(\*\.)?[\w-]+(\.[\w-]+)+", domain), f"Invalid domain: {domain}")
    return policy


def reaches_internet(policy):
    if policy.get("networkBlockAll"):
        return False
    if networks := _networks(policy.get("networkAllowList", "")):
        return any(INTERNET_HOST in each for each in networks)
    return not policy.get("domainAllowList")
