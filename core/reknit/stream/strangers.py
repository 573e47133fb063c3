"""Names that have sent a reading or two and are no sensors yet. A flood of stray topics costs a few bytes each."""

GENERATION = 100_000  # names; the last two generations are remembered
COUNT = 3  # the bits of an entry that count its readings


class Strangers:
    def __init__(self) -> None:
        self._new: dict[int, int] = {}  # by the name's hash: the hash of its last reading, and their number
        self._old: dict[int, int] = {}

    def count(self, name: object, reading: object) -> int:
        """Note a reading. Gives how many the name has sent, up to three; or 0 if this repeats the last."""
        key, mark = hash(name) >> 4, hash(reading) >> 34 & ~COUNT
        known = self._new.pop(key, 0) or self._old.pop(key, 0)
        if len(self._new) >= GENERATION:
            self._old, self._new = self._new, {}
        repeat = known and known & ~COUNT == mark
        self._new[key] = known if repeat else mark | min((known & COUNT) + 1, COUNT)
        return 0 if repeat else self._new[key] & COUNT
