"""Checks the parts of requests against the API's schema and the plan."""

import ipaddress

from stand_ins.json_service import Refusal, parse_integer, require
from stand_ins.network import SERVER

MEMORY_PER_VCPU = 2048
SHORTEST_EXPIRATION = 86_400_000
SESSION = "/v2/sandboxes/sessions/{session}"


def vcpus(fields, settings):
    resources = fields.nested("resources")
    count = resources.integer("vcpus", 2, 1, settings["max_vcpus"])
    require(count == 1 or count % 2 == 0, "vcpus must be 1 or even")
    require(resources.integer("memory") in (None, count * MEMORY_PER_VCPU),
            f"memory must be {MEMORY_PER_VCPU} for each vCPU")
    return count


def ports(fields):
    numbers = fields.items("ports", int)
    require(len(set(numbers)) == len(numbers) <= 15, "ports must be distinct, and at most 15")
    require(all(1024 <= each <= 65535 for each in numbers), "each port must be 1024 to 65535")
    return numbers


def tags(fields):
    values = fields.texts_by_name("tags")
    require(len(values) <= 5, "tags must be at most 5")
    return values


def expiration(fields, name):
    value = fields.integer(name)
    require(not value or value >= SHORTEST_EXPIRATION,
            f"{name} must be 0 or at least {SHORTEST_EXPIRATION}")
    return value


def page_request(query):
    """The arguments of JsonService.page."""
    order = query.get("sortOrder", "desc")
    require(order in ("asc", "desc"), "sortOrder must be asc or desc")
    limit = parse_integer(query.get("limit", "20"), "limit", 1, 50)
    return query.get("cursor"), limit, order == "desc"


def _has_server(cidrs):
    try:
        networks = [ipaddress.ip_network(each, strict=False) for each in cidrs]
    except ValueError as error:
        raise Refusal(400, str(error))
    return any(ipaddress.ip_address(SERVER) in each for each in networks)


def network_policy(policy):
    """In the form in which it is echoed."""
    if "mode" in policy:
        require(policy.text("mode") in ("allow-all", "deny-all"), "unknown network policy mode")
        return {"mode": policy.text("mode")}
    require(policy.values and policy.values.keys() <= {"allow", "subnets"}, "not a network policy")
    subnets = policy.nested("subnets")
    lists = {"allowedDomains": policy.items("allow"), "allowedCIDRs": subnets.items("allow"),
             "deniedCIDRs": subnets.items("deny")}
    _has_server(lists["allowedCIDRs"] + lists["deniedCIDRs"])
    return {"mode": "custom", **{name: each for name, each in lists.items() if each}}


def reaches_internet(policy):
    """The one host on the stand-ins' internet has no name, so no domain leads to it."""
    is_allowed = policy["mode"] == "allow-all" or _has_server(policy.get("allowedCIDRs", ()))
    return is_allowed and not _has_server(policy.get("deniedCIDRs", ()))
