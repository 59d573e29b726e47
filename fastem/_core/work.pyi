import threading

from fastem._arrays import Floats

this_thread: threading.local

def cancelled() -> bool: ...

class Work:
    results: Floats
    size: int
    traces: dict[int, bytes] | None
    def ask(
        self, topic: int, arguments: Floats, drop: float, wants: tuple[bool, bool]
    ) -> Floats: ...
    def run(self, start: int, stop: int) -> tuple[int, int, str] | None: ...
