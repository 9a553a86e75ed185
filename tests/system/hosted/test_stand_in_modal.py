"""Modal's stand-in, as its SDK sees it. Those tests are in tests/sdk/hosted."""

import pytest

from support import node
from support.archives import busybox_root, tar
from support.cli import Cli

TESTS = node.TESTS / "hosted"


def test_the_sdk(stand_in, scratch):
    with Cli(scratch) as cli:
        node.run_tests(cli, [TESTS / "modal.test.js", TESTS / "modal_faults.test.js"],
                       **stand_in("modal").variables())


@pytest.mark.full
@pytest.mark.parametrize("provider", ["vm"])
def test_a_vm_can_be_a_real_one(vm_stock, start_broker, stand_in, scratch):
    vm_stock.add_image("dev")
    broker, vendor = start_broker(), stand_in("modal")
    vendor.set(vm_broker={"url": broker.url, "token": broker.token, "image": "dev"})
    (scratch / "image.tar").write_bytes(tar(busybox_root()))
    with Cli(scratch) as cli:
        node.run_tests(cli, [TESTS / "modal_vm.test.js"], IMAGE_TAR=str(scratch / "image.tar"),
                       **vendor.variables())
    assert broker.api.names() == []
