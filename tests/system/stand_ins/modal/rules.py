"""Refusals, ids and the checks that several methods share."""

import asyncio
import contextlib
import ipaddress
import re
import secrets

import grpc

Code = grpc.StatusCode
OPEN, BLOCKED, ALLOWLIST = 1, 2, 3
INTERNET = ipaddress.ip_address("203.0.113.10")
ENVIRONMENT = "main"


class Refusal(Exception):
    def __init__(self, code, message, trailers=()):
        super().__init__(message)
        self.code = code
        self.trailers = trailers


def require(condition, message, code=Code.INVALID_ARGUMENT):
    if not condition:
        raise Refusal(code, message)


def new_id(prefix, length=22):
    return f"{prefix}-{secrets.token_hex(length // 2)}"


async def wait_at_most(seconds, awaitable):
    with contextlib.suppress(asyncio.TimeoutError):
        await asyncio.wait_for(awaitable, seconds)


def check_name(name, kind):
    is_valid = re.fullmatch(r"[\w.-]{1,63}", name, re.ASCII)
    require(is_valid and not re.fullmatch("ap-[a-zA-Z0-9]{22}", name),
            f"Invalid {kind} name: '{name}'")


def check_environment(name):
    require(name in ("", ENVIRONMENT), f"Environment '{name}' not found", Code.NOT_FOUND)


def check_command(argv, message):
    """`message` is one that may have a workdir."""
    require(sum(len(each.encode()) for each in argv) <= 1 << 16, "The arguments exceed ARG_MAX")
    require(not any("\0" in each for each in argv), "An argument contains NUL")
    require(not message.HasField("workdir") or message.workdir.startswith("/"),
            "workdir must be an absolute path")


def variables_of(secret_sources, plain=()):
    variables = dict(plain)
    for source in secret_sources:
        require(not source.HasField("secret_id"), "Secret not found", Code.NOT_FOUND)
        variables.update(source.env.contents)
    for name, value in variables.items():
        require(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and "\0" not in value,
                f"Invalid environment variable '{name}'")
    return variables


def reaches_internet(access):
    kind = access.network_access_type
    require(0 <= kind <= ALLOWLIST, "Unknown network access type")
    if kind != ALLOWLIST:
        require(not access.allowed_cidrs and not access.allowed_domains,
                "Only an allowlist takes CIDRs and domains")
        return kind != BLOCKED
    try:
        networks = [ipaddress.ip_network(each, strict=False) for each in access.allowed_cidrs]
    except ValueError as error:
        raise Refusal(Code.INVALID_ARGUMENT, f"Invalid CIDR: {error}") from None
    return "*" in access.allowed_domains or any(INTERNET in each for each in networks)
