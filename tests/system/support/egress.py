"""A sandbox's way out, as the API and its own programs see it."""

from support.world import ECHO_PORT

CURL = ["curl", "--silent", "--show-error", "--fail-with-body", "--max-time", "20"]

# Prints what the echo server says, then "closed". Goes through the proxy if there is one.
TALKER = """
import os, socket, sys, threading, urllib.parse
host, port = sys.argv[1], int(sys.argv[2])
proxy = urllib.parse.urlsplit(os.environ.get("HTTPS_PROXY", ""))
line = socket.create_connection((proxy.hostname, proxy.port) if proxy.port else (host, port))
replies = line.makefile("rb", 0)
if proxy.port:
    line.sendall(f"CONNECT {host}:{port} HTTP/1.1\\r\\n\\r\\n".encode())
    assert b" 200 " in replies.readline() + replies.readline()
def send():
    while piece := os.read(0, 65536):
        line.sendall(piece)
    line.shutdown(socket.SHUT_WR)
threading.Thread(target=send, daemon=True).start()
try:
    while piece := replies.read(65536):
        sys.stdout.buffer.write(piece)
        sys.stdout.flush()
except ConnectionError:
    pass
print("closed")
"""


def allowing(*hosts):
    return {"mode": "allow", "allow": list(hosts)}


def grant(sandbox, egress, **query):
    return sandbox.api.request("PUT", f"{sandbox.url}/egress", query, egress).json


def decisions(sandbox):
    return sandbox.api.items(f"{sandbox.url}/egress/log")


def verdicts(sandbox, host):
    return {each["verdict"] for each in decisions(sandbox) if each["host"] == host}


def fetch(sandbox, url, *options):
    """Also the sandbox's own loopback is asked for by way of the proxy, if there is one."""
    return sandbox.exec([*CURL, "--noproxy", "", *options, url])


def reaches(sandbox, url):
    result = fetch(sandbox, url)
    assert result["exitCode"] not in (28, 127), result
    return result["stdout"].startswith("hello from")


def talker(host):
    return ["python3", "-c", TALKER, host, str(ECHO_PORT)]


def talk_to(sandbox, host):
    """A command that has an open connection to the echo server."""
    process = sandbox.start(talker(host), openStdin=True)
    process.wait_for("hello")
    return process
