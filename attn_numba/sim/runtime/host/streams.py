"""Streams and events. A simulated launch or copy has finished when it returns, so there is nothing to wait for."""

import itertools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from attn_numba.sim.runtime.host.unsupported import refuse

_DEFAULT, _LEGACY, _PER_THREAD = range(3)  # the driver's handles
_handles = itertools.count(_PER_THREAD + 1)


class Stream:
    def __init__(self, handle: int, external: bool = False) -> None:
        self.handle, self.external = handle, external

    def __int__(self) -> int:
        return self.handle

    def __repr__(self) -> str:
        return f"<simulated CUDA stream {self.handle}>"

    def synchronize(self) -> None:
        pass

    def auto_synchronize(self) -> AbstractContextManager["Stream"]:
        return nullcontext(self)

    def add_callback(self, callback: Callable[["Stream", int, Any], None], arg: Any = None) -> None:
        callback(self, 0, arg)

    def async_done(self) -> Any:
        import asyncio

        future = asyncio.get_running_loop().create_future()
        future.set_result(self)
        return future


class StreamEvent:
    def __init__(self, timing: bool = True) -> None:
        pass

    def record(self, stream: Any = 0) -> None:
        check_stream(stream)

    wait = record

    def synchronize(self) -> None:
        pass

    def query(self) -> bool:
        return True

    def elapsed_time(self, evtend: "StreamEvent") -> float:
        refuse("time, which elapsed_time() asks for", "Time a kernel on a GPU. Here, sim.launch() counts its costs.")


def check_stream(stream: Any) -> None:
    if not isinstance(stream, Stream) and stream:
        raise TypeError(
            f"A stream is 0 or comes from cuda.stream(), and this is {stream!r}. "
            "A launch is written kernel[grid, block, stream, shared_bytes](...)"
        )


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "stream": lambda: Stream(next(_handles)),
    "default_stream": lambda: Stream(_DEFAULT),
    "legacy_default_stream": lambda: Stream(_LEGACY),
    "per_thread_default_stream": lambda: Stream(_PER_THREAD),
    "external_stream": lambda ptr: Stream(ptr, external=True),
    "event": StreamEvent,
    "event_elapsed_time": lambda evtstart, evtend: evtstart.elapsed_time(evtend),
    "synchronize": lambda: None,
}
