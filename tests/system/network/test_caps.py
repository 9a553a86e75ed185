"""How many connections a sandbox, a member and a broker may have open."""

import pytest

from support.egress import allowing
from support.members import add_member
from support.world import ECHO_PORT

pytestmark = pytest.mark.native

SITE = allowing("site.test")
PRELUDE = f"""
import contextlib, resource, signal, socket
resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
def connect():
    return socket.create_connection(("site.test", {ECHO_PORT}))
"""

ONE_TOO_MANY = PRELUDE + """
held = []
for _ in range(1024):
    held.append(connect())
    assert held[-1].recv(10) == b"hello\\n"
last = connect()
for line in held:
    line.send(b"x")
    assert line.recv(1) == b"x"
with contextlib.suppress(BlockingIOError):
    print("too soon:", last.recv(10, socket.MSG_DONTWAIT))
held[0].close()
print(last.recv(10).decode(), end="")
"""

HOARDER = PRELUDE + """
held = []
with contextlib.suppress(ConnectionError):
    while len(held) < 100 and (line := connect()).recv(10):
        held.append(line)
print(len(held), "held", flush=True)
signal.pause()
"""


def hoard(owner):
    """How many connections a new sandbox gets. It keeps them."""
    process = owner.create(egress=SITE).start(["python3", "-c", HOARDER])
    process.wait_for("held")
    return int(process.text().split()[0])


def test_a_sandbox_may_have_1024_and_the_next_waits_for_one_to_close(start_broker):
    sandbox = start_broker(wrapper=["prlimit", "--nofile=16384"]).api.create(egress=SITE)
    assert sandbox.run(["python3", "-c", ONE_TOO_MANY]) == "hello"


def test_all_may_have_an_eighth_of_the_brokers_descriptors_and_a_member_half_of_that(start_broker):
    api = start_broker(wrapper=["prlimit", "--nofile=512"]).api
    member = add_member(api, "ci", egress=SITE)
    assert [hoard(owner) for owner in (member, member, api, api)] == [32, 0, 32, 0]
