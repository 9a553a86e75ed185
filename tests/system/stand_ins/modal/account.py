"""All that the one customer has. A reset replaces it."""

from stand_ins.modal.images import Images
from stand_ins.modal.rules import Code, require
from stand_ins.modal.tokens import Tokens


class Account:
    def __init__(self, vendor):
        self.tokens = Tokens(vendor)
        self.images = Images(vendor)
        self.apps = {}  # Ids, by name.
        self.sandboxes = {}  # By id, oldest first.
        self.replies = {}  # By method and idempotency key.

    def alive(self):
        return [each for each in self.sandboxes.values() if not each.result]

    def find(self, sandbox_id):
        require(sandbox_id in self.sandboxes, f"Sandbox {sandbox_id} not found", Code.NOT_FOUND)
        return self.sandboxes[sandbox_id]
