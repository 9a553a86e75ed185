"""Clients that are signed in as the console's pages are."""

from support.client import Client

ORIGIN = "http://localhost"  # Every Client says `Host: localhost`.


def post_sign_in(api, proof, **headers):
    return api.request("POST", "/v1/session", body=proof,
                       headers={"Authorization": None, "Origin": ORIGIN, **headers})


def sign_in(api):
    """With that client's token."""
    reply = post_sign_in(api, {"token": api.token})
    headers = {"Authorization": None, "Origin": ORIGIN, "Berth-Csrf-Token": reply.json["csrfToken"],
               "Cookie": reply.headers["Set-Cookie"].split(";")[0]}
    session = Client(api.address, None, headers)
    session.sandbox_ids, session.headers = api.sandbox_ids, headers
    return session
