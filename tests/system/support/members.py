"""Members, each with a client of its own."""

from support.client import Client


def add_member(api, name, **terms):
    client = Client(api.address, api.post("/v1/tokens", {"name": name, **terms})["token"])
    client.sandbox_ids = api.sandbox_ids
    return client


def acting_for(api, owner):
    """The client of an operator who acts for a member."""
    return Client(api.address, api.token, {"Berth-Owner": owner})
