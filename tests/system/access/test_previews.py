"""Who may use a preview, and what the sandbox behind it learns."""

import contextlib
import http.client
import json
import os
import subprocess

import pytest

from support import needs
from support.client import Client
from support.members import add_member
from support.previews import Preview, start_dev_server
from support.wait import until

pytestmark = pytest.mark.native


@pytest.fixture
def port(sandbox):
    return start_dev_server(sandbox)


@pytest.fixture
def preview(sandbox, port):
    return Preview(sandbox, port)


def seen_by_the_server(reply):
    assert reply.status == 200, reply.body
    return json.loads(reply.body)


def test_a_credential_opens_one_port_of_one_sandbox_for_a_time(api, sandbox, port, preview):
    assert preview.get().status == 200
    later = str(int(preview.token.split("-")[0]) + 1) + preview.token[preview.token.index("-"):]
    for token in (Preview(sandbox, port + 1).token, Preview(api.create(), port).token, later, ""):
        assert preview.get(headers={"Berth-Preview-Token": token}).status == 401
    brief = Preview(sandbox, port, ttlMs=1)
    until(lambda: brief.get().status == 401, "it expires")


def test_a_browser_trades_the_url_for_a_cookie_that_the_sandbox_never_sees(api, preview):
    first = preview.get(f"/page?a=1&berth_token={preview.token}", {"Accept": "text/html"})
    assert (first.status, first.headers["Location"]) == (303, f"{preview.origin}/page?a=1")
    cookie, *attributes = first.headers["Set-Cookie"].split("; ")
    assert "HttpOnly" in attributes and "Domain" not in str(attributes)

    seen = seen_by_the_server(preview.get(f"/?berth_token={preview.token}", {
        "Cookie": f"own=1; {cookie}", "Authorization": f"Bearer {api.token}",
        **preview.credential}))
    assert seen["headers"]["Cookie"] == "own=1"
    assert preview.token not in str(seen) and api.token not in str(seen)
    apps_own = {"Cookie": cookie, "Authorization": "Bearer app"}
    seen = seen_by_the_server(preview.get(headers=apps_own))
    assert seen["headers"]["Authorization"] == "Bearer app"


def test_another_sandboxs_page_cannot_use_the_cookie(api, port, preview):
    cookie = {"Cookie": f"berth_token={preview.token}"}
    neighbour = Preview(api.create(), port)
    assert preview.get(headers={**cookie, "Origin": neighbour.origin}).status == 403
    assert preview.get(headers={**cookie, "Origin": preview.origin}).status == 200
    script = {**cookie, "Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "no-cors"}
    assert preview.get(headers={**script, "Referer": f"{neighbour.origin}/"}).status == 403
    assert preview.get(headers={**script, "Referer": f"{preview.origin}/"}).status == 200
    assert preview.get(headers={**script, "Sec-Fetch-Mode": "navigate"}).status == 200


def test_chromium_shows_it_in_a_frame_of_another_site(api, sandbox, port, preview, scratch):
    needs.programs("chromium")
    page = scratch / "page.html"
    page.write_text(f'<iframe src="{preview.origin}/framed?berth_token={preview.token}"></iframe>')
    subprocess.run(["chromium", "--headless", "--no-proxy-server", "--dump-dom", page.as_uri(),
                    f"--user-data-dir={scratch}/profile", "--disable-background-networking",
                    "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND",
                    *(["--no-sandbox"] if os.geteuid() == 0 else [])],
                   env={"HOME": scratch, "PATH": os.environ["PATH"]}, check=True,
                   capture_output=True, timeout=120)
    assert any('"GET /framed ' in sandbox.process(each["id"]).text()
               for each in api.items(f"{sandbox.url}/processes"))


def test_an_open_stream_ends_when_its_credential_does(sandbox, port):
    def first_event():
        with Preview(sandbox, port, ttlMs=1000).opened("/events") as events:
            if events.status == 200 and (first := events.readline()):
                with contextlib.suppress(http.client.IncompleteRead):
                    assert events.read() == b""
                return first

    assert until(first_event, "a stream is opened in time") == b"data: first\n"


def test_redirects_and_cookies_stay_on_the_previews_origin(preview):
    headers = preview.get("/moved").headers
    assert (headers["Location"], headers["Set-Cookie"]) == (f"{preview.origin}/new", "own=1")


def test_a_previews_origin_never_serves_the_api(broker, api, preview):
    assert preview.origin != broker.url
    token = {"Authorization": f"Bearer {api.token}"}
    assert preview.get("/v1/status", token).status == 401
    assert seen_by_the_server(preview.get("/v1/status", {**token, **preview.credential}))["path"]
    assert preview.get("/v1/status", {**token, "Host": "localhost"}).status == 200


def test_traffic_keeps_a_sandbox_awake_and_a_refused_request_does_not(api):
    sandbox = api.create(idleTimeoutMs=3_600_000)
    preview = Preview(sandbox, start_dev_server(sandbox))
    before = sandbox.describe()["idleAt"]
    preview.get(headers={})
    assert sandbox.describe()["idleAt"] == before
    until(lambda: preview.get() and sandbox.describe()["idleAt"] > before, "its idle time restarts")


def test_a_url_outlives_a_restart_but_not_its_members_token(broker, api):
    member = add_member(api, "ci")
    sandbox = member.create()
    port = start_dev_server(sandbox)
    preview = Preview(sandbox, port)
    broker.restart()
    preview.address = api.address
    assert preview.get().status == 200
    sandbox.api = Client(api.address, api.post("/v1/tokens/ci/rotate")["token"])
    assert (preview.get().status, Preview(sandbox, port).get().status) == (401, 200)


@pytest.mark.parametrize("broker_config", [{"preview_url": "https://*.previews.test"}], ids=[""])
def test_the_operator_names_the_previews_domain(api, sandbox, port, preview):
    assert preview.origin == f"https://{port}-{sandbox.id}.previews.test"
    preview.address = api.address
    assert "Secure" in preview.get(f"/?berth_token={preview.token}").headers["Set-Cookie"]


def test_a_private_broker_serves_previews_on_loopback(private_berth):
    private_berth("create", "dev")
    port = start_dev_server(private_berth.private_api().sandbox("dev"))
    url = private_berth("preview", "dev", str(port)).strip()
    # curl knows that every name under localhost is loopback.
    fetched = private_berth.host_command(["curl", "-sSf", url])
    assert json.loads(fetched.stdout)["path"] == "/"
