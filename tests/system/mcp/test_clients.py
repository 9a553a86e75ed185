"""The unmodified MCP SDK, whose tests are in tests/sdk, and what it would never send."""

import json

import pytest

from support import needs, node, programs
from support.client import refused
from support.members import add_member

pytestmark = pytest.mark.native


def request(number, method, **parameters):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": parameters}


def run(command):
    return request(1, "tools/call", name="shell", arguments={"command": command})


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_the_tools(berth, transport):
    needs.programs("chromium")
    node.run_tests(berth, [node.TESTS / "mcp/tools.test.js"], MCP_TRANSPORT=transport)


def test_finding_the_broker(broker, private_berth):
    node.run_tests(private_berth, [node.TESTS / "mcp/starting.test.js"],
                   SANDBOX_BROKER_URL=broker.url, SANDBOX_BROKER_TOKEN=broker.token)


def test_the_example(private_berth):
    result = private_berth.host_command([node.program(), programs.REPOSITORY / "examples/mcp.js"])
    assert b"-echo hello\n+echo goodbye\n" in result.stdout, result.stderr
    assert result.stdout.endswith(b"hello\n[exit code 0]\n")


def test_bad_lines_are_answered_and_the_server_goes_on(berth):
    lines = ["{", "[]", '"text"', "x" * (17 << 20), "", json.dumps(request(1, "resources/list")),
             json.dumps(request(2, "tools/call", name="nothing")),
             json.dumps([request(3, "ping"), {"jsonrpc": "2.0", "method": "notifications/x"}])]
    replies = map(json.loads, berth("mcp", input="\n".join(lines).encode()).splitlines())
    *errors, batch = sorted(replies, key=lambda reply: isinstance(reply, list))
    assert sorted(each["error"]["code"] for each in errors) == [
        -32700, -32700, -32602, -32601, -32600, -32600]
    assert batch == [{"jsonrpc": "2.0", "id": 3, "result": {}}]


def test_half_a_surrogate_pair_is_refused_to_its_caller(berth):
    reply = json.loads(berth("mcp", input=json.dumps(run("echo \ud83d")).encode()))
    assert (reply["id"], reply["error"]["code"]) == (1, -32700)


def test_http_needs_a_token_and_refuses_other_sites(api):
    with refused("unauthorized"):
        api.request("POST", "/mcp", body=run("true"), headers={"Authorization": None})
    with refused("forbidden"):
        api.request("POST", "/mcp", body=run("true"), headers={"Origin": "http://other.test"})
    with refused("invalid_request"):
        api.request("POST", "/mcp", body=run("true"), headers={"Mcp-Session-Id": "../x"})
    with refused("method_not_allowed"):
        api.get("/mcp")
    assert api.names() == []
    assert api.post("/mcp", run("true"))["result"]["content"][0]["text"] == "[exit code 0]"


def test_each_token_has_a_sandbox_of_its_own(api):
    member = add_member(api, "ci")
    api.post("/mcp", run("touch mine"))
    assert member.post("/mcp", run("test -e mine"))["result"]["isError"]
    assert "isError" not in api.post("/mcp", run("test -e mine"))["result"]


def test_a_session_outlasts_the_broker(broker, api):
    session = api.request("POST", "/mcp", body=request(1, "initialize")).headers["Mcp-Session-Id"]

    def shell(command):
        reply = api.request("POST", "/mcp", body=run(command), headers={"Mcp-Session-Id": session})
        return reply.json["result"]["content"][0]["text"]

    shell("cd /work; word=kept")
    broker.restart()
    assert shell("echo $PWD $word") == "/work kept\n[exit code 0]"
