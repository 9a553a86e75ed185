"""Modal: two gRPC services, on a plaintext port and a TLS port, and tunnels on the core's ports."""

import os

# Before grpc loads. Its handlers would stall each start of runc, which never uses gRPC.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

from stand_ins.modal.service import StandIn  # noqa: E402

__all__ = ["StandIn"]
