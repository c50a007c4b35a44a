"""Halts every executor's actions before SIGTERM ends a program that does not handle it."""

import asyncio
import signal
import sys
import threading

from grove._executor_base import may_handle_sigterm
from grove.aio._link import Link

# Those of the main thread's executors, by the task that ends when each has closed.
_links: dict[asyncio.Task[None], Link] = {}


def close_at_sigterm(link: Link) -> None:
    keeper = link.start()
    if threading.current_thread() is threading.main_thread():
        _links[keeper] = link
        keeper.add_done_callback(_forget)
    if may_handle_sigterm():
        signal.signal(signal.SIGTERM, _on_signal)


def _forget(keeper: asyncio.Task[None]) -> None:
    del _links[keeper]
    if not _links and signal.getsignal(signal.SIGTERM) is _on_signal:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _on_signal(number: int, frame: object) -> None:
    signal.signal(number, signal.SIG_DFL)  # A second one ends a process whose action will not stop.
    loops = [keeper.get_loop() for keeper in _links if keeper.get_loop().is_running()]
    if not loops:
        sys.exit(128 + number)
    loops[0].call_soon_threadsafe(_close_and_exit, 128 + number)


def _close_and_exit(status: int) -> None:
    # SystemExit has asyncio.run cancel every task, which would cut a clean-up short. So it is last.
    for link in _links.values():
        link.begin_closing()
    closed = asyncio.gather(*_links, return_exceptions=True)
    closed.add_done_callback(lambda _: sys.exit(status))
