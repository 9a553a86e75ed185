"""The faults that tests have ordered."""

import dataclasses
import re


@dataclasses.dataclass
class Fault:
    """`method` may be None for any. `path` is searched for. `times` may be None for always."""

    method: str
    path: str
    times: int = 1
    status: int = None
    retry_after: float = None
    lose_reply: bool = False
    drop: bool = False
    hang: bool = False
    empty: bool = False
    garbage: bool = False


class Faults:
    def __init__(self):
        self.pending = []

    def add(self, **fields):
        fault = Fault(**fields)
        kinds = fault.status, fault.lose_reply, fault.drop, fault.hang, fault.empty, fault.garbage
        if sum(map(bool, kinds)) != 1:
            raise ValueError(f"a fault is of exactly one kind: {fault}")
        self.pending.append(fault)

    def take(self, method, path):
        """The fault that strikes this request, or None."""
        for fault in self.pending:
            if fault.method in (None, method) and re.search(fault.path or "", path):
                if fault.times is not None:
                    fault.times -= 1
                    if fault.times <= 0:
                        self.pending.remove(fault)
                return fault
        return None
