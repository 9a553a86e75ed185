"""A copy of a vendor's records that hears of each change `list_lag` seconds late."""


class LaggingIndex:
    def __init__(self, service):
        self._service = service
        self._histories = {}

    def publish(self, id, view):
        """A view of None removes the record."""
        change = (self._service.now(), self._service.settings["list_lag"], view)
        self._histories.setdefault(id, []).append(change)

    def get(self, id):
        now, present_lag = self._service.now(), self._service.settings["list_lag"]
        # Raising the setting hides nothing that was seen, and lowering it catches up.
        for time, lag, view in reversed(self._histories.get(id, ())):
            if not min(lag, present_lag) or time + min(lag, present_lag) <= now:
                return view
        return None

    def oldest_first(self):
        return [view for id in self._histories if (view := self.get(id))]
