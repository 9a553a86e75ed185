"""Signing in, and what a session is held to. tests/system/access tries one on every route."""

import contextlib
import re
import urllib.request

import pytest

from support.client import Client, read_to_end, refused
from support.members import add_member
from support.sessions import post_sign_in, sign_in
from support.wait import until

pytestmark = pytest.mark.native

UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
           "Sec-WebSocket-Key": "A" * 22 + "=="}
BEHIND_A_PROXY = {"console_url": "https://berth.test/tools/console/"}


def answer(client, path, query=None, **headers):
    """For what the API's description does not have."""
    with client.sent("GET", path, query, headers=headers) as connection:
        response = connection.getresponse()
        response.body = b"" if response.status == 101 else response.read()
        return response


def fetched(url):
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read()


def test_the_cookie_is_hidden_from_scripts_and_other_sites_and_is_not_stored(broker, api):
    reply = post_sign_in(api, {"token": f" {api.token}\n"})
    cookie, *attributes = reply.headers["Set-Cookie"].split("; ")
    assert set(attributes) == {"HttpOnly", "SameSite=Strict", "Max-Age=604800"}
    assert reply.json["owner"] == "operator"
    kept = b"".join(path.read_bytes() for path in broker.home.glob("berth.db*"))
    for secret in cookie.split("=")[1], reply.json["csrfToken"]:
        assert secret.encode() not in kept and secret not in broker.log()


def test_signing_in_takes_a_known_token_and_the_consoles_origin(api):
    with refused("unauthorized", mentioning="does not know that token"):
        post_sign_in(api, {"token": "guess"})
    for proof in {}, {"token": api.token, "ticket": "x"}, {"token": 7}:
        with refused("invalid_request"):
            post_sign_in(api, proof)
    for origin in None, "null", "http://localhost:8000", "https://localhost", "http://a.localhost":
        with refused("forbidden", mentioning="console_url"):
            post_sign_in(api, {"token": api.token}, Origin=origin)
    assert post_sign_in(api, {"token": api.token}).status == 201


def test_a_ticket_signs_its_maker_in_once_and_a_session_makes_none(api):
    member = add_member(api, "ci")
    ticket = member.post("/v1/session/tickets")["ticket"]
    assert post_sign_in(api, {"ticket": ticket}).json["owner"] == "ci"
    with refused("unauthorized", mentioning="has been used"):
        post_sign_in(api, {"ticket": ticket})
    with refused("forbidden", mentioning="takes a token"):
        sign_in(member).post("/v1/session/tickets")


def test_another_sessions_csrf_token_and_another_sites_request_are_refused(api):
    session, other = sign_in(api), sign_in(api)
    with refused("unauthorized"):
        session.request("GET", "/v1/status", headers={"Cookie": other.headers["Cookie"]})
    for site, status in ("same-site", 403), ("cross-site", 403), ("same-origin", 200):
        headers = {"Origin": None, "Sec-Fetch-Site": site}
        assert answer(session, "/v1/status", **headers).status == status
    with refused("forbidden"):
        session.request("POST", "/v1/sandboxes", headers={"Origin": None})
    assert api.names() == []


def test_a_websocket_needs_the_origin_the_host_and_the_csrf_token(api, sandbox):
    session = sign_in(api)
    path = f"{sandbox.start('sleep 600').url}/attach"
    token = {"csrfToken": session.headers["Berth-Csrf-Token"]}

    def status(query, **headers):
        headers = {**UPGRADE, "Berth-Csrf-Token": None, **headers}
        return answer(session, path, query, **headers).status

    assert status(token) == 101
    assert status({}) == 403
    assert status(token, Origin=None) == status(token, Origin="http://localhost:3000") == 403
    assert status(token, Host="rebound.test", Origin="http://rebound.test") == 403


def test_a_name_that_anyone_could_point_here_gets_no_page_and_no_session(api):
    for host, allowed in [("localhost:7411", True), ("127.0.0.1:7411", True), ("[::1]:7411", True),
                          ("rebound.test", False), ("localhost.rebound.test", False)]:
        assert answer(api, "/console/", Host=host).status == (200 if allowed else 403), host
        with contextlib.nullcontext() if allowed else refused("forbidden", mentioning=host):
            post_sign_in(api, {"token": api.token}, Host=host, Origin=f"http://{host}")
    assert answer(api, "/v1/status", Host="rebound.test").status == 200  # A token needs no name.


@pytest.mark.parametrize("broker_config", [BEHIND_A_PROXY], ids=[""])
def test_console_url_names_the_origin_that_a_proxy_serves(api, berth):
    for host in "berth.test", "127.0.0.1:7411":
        reply = post_sign_in(api, {"token": api.token}, Host=host, Origin="https://berth.test")
        assert reply.headers["Set-Cookie"].endswith("; Secure")
    with refused("forbidden"):
        post_sign_in(api, {"token": api.token}, Host="berth.test", Origin="https://other.test")
    assert berth("console", "--no-open").startswith("https://berth.test/tools/console/#/sign-in/")


def test_a_session_outlasts_the_broker_but_not_its_token(broker, api):
    member = add_member(api, "ci")
    sessions = own, members = sign_in(api), sign_in(member)

    def restart(**variables):
        broker.stop()
        broker.start(**variables)
        for session in sessions:
            session.address = api.address

    restart()
    assert [each.get("/v1/status")["owner"] for each in sessions] == ["operator", "ci"]
    api.token = "another" * 8
    restart(SANDBOX_BROKER_TOKEN=api.token)
    assert [answer(each, "/v1/status").status for each in sessions] == [401, 200]
    api.post("/v1/tokens/ci/rotate")
    assert answer(members, "/v1/status").status == 401


@pytest.mark.parametrize("ending", ["sign out", "rotate", "revoke"])
def test_its_open_calls_end_with_it(api, ending):
    member = add_member(api, "ci")
    session, bystander = sign_in(member), sign_in(api)
    with session.sent("GET", "/v1/events") as connection:
        assert connection.sock.recv(1 << 16).startswith(b"HTTP/1.1 200")
        {"sign out": lambda: session.delete("/v1/session"),
         "rotate": lambda: api.post("/v1/tokens/ci/rotate"),
         "revoke": lambda: api.delete("/v1/tokens/ci")}[ending]()
        read_to_end(connection.sock)
    assert [answer(each, "/v1/status").status for each in (session, bystander)] == [401, 200]


def test_what_a_session_downloads_cannot_be_rendered(api, sandbox):
    sandbox.write("page.html", b"<script>alert(1)</script>")
    reply = sign_in(api).request("GET", f"{sandbox.url}/files", {"path": "page.html"})
    assert reply.headers["Content-Type"] == "application/octet-stream"
    assert reply.headers["Content-Disposition"] == "attachment"
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    assert "sandbox" in reply.headers["Content-Security-Policy"]


def test_the_pages_need_no_token_and_come_with_a_strict_policy(api):
    stranger = Client(api.address, None, {"Authorization": None})
    assert answer(stranger, "/").headers["Location"] == "console/"
    page = answer(stranger, "/console/")
    policy = dict(re.findall(r"([\w-]+) ([^;]+)", page.headers["Content-Security-Policy"]))
    assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'"
    assert policy["script-src"] == policy["style-src"] == policy["connect-src"] == "'self'"
    assert page.headers["Cache-Control"] == "no-cache"
    [script] = re.findall(r'src="\./([^"]+\.js)"', page.body.decode())
    assert "immutable" in answer(stranger, f"/console/{script}").headers["Cache-Control"]
    for path in "missing.js", "../../../bin/berthd", "%2e%2e/berth.yaml":
        assert answer(stranger, f"/console/{path}").status == 404


def test_berth_console_opens_a_link_to_a_private_broker(private_berth, scratch):
    browser = scratch / "browser"
    browser.write_text(f'#!/bin/sh\ncd {scratch} && echo "$1" > new && mv new opened\n')
    browser.chmod(0o755)
    link = private_berth("console", env={"BROWSER": str(browser)})
    until((scratch / "opened").exists, "the browser is given the link")
    assert (scratch / "opened").read_text() == link
    port, ticket = re.fullmatch(r"http://127.0.0.1:(\d+)/console/#/sign-in/(\w+)\n", link).groups()
    assert b"<title>berth</title>" in fetched(link.strip())
    stranger = Client(("127.0.0.1", int(port)), "guess")
    with refused("unauthorized"):
        stranger.get("/v1/sandboxes")
    assert post_sign_in(stranger, {"ticket": ticket}).json["owner"] == "operator"
    private_berth("daemon", "stop")
    again = private_berth.attempt("console")
    assert b"no display" in again.stderr and f":{port}/" in again.stdout.decode()
