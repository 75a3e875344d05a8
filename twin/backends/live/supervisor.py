"""The process that owns a lab.

It is the first process of PID, mount and network namespaces of its own. So however it ends, the
kernel removes every process, mount, namespace and link that it made.
"""

from __future__ import annotations

import json
import os
import pickle
import resource
import shutil
import signal
import subprocess
import sys
import threading
import traceback
from contextlib import ExitStack, closing, suppress
from typing import NoReturn

from twin.backends.live import credentials, registry
from twin.backends.live.launch import KEEP, Order
from twin.backends.live.site import Site
from twin.errors import TwinError


def _tell(**news: object) -> None:
    with suppress(OSError):
        print(json.dumps(news), flush=True)


def _stop(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise SystemExit


def _watch_launcher() -> None:
    """The lab ends with the process that launched it, unless that asks for it to be kept."""
    if os.read(sys.stdin.fileno(), 1) != KEEP:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _site(order: Order, keys: credentials.Credentials) -> Site:
    from twin.backends.live.netns.site import Namespaces

    return Namespaces(order.fabric, order.folder / registry.NODES, order.image, keys)


def _run(order: Order, cleanup: ExitStack) -> None:
    scratch = order.folder / registry.NODES
    scratch.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=700", "tmpfs", scratch], check=True)
    cleanup.callback(lambda: subprocess.run(["umount", "--lazy", scratch]))
    keys = credentials.make(order.folder, order.owner)
    fabric = order.fabric
    _tell(progress=f"Starting {len(fabric.switches)} switches and {len(fabric.hosts)} hosts")
    site = cleanup.enter_context(closing(_site(order, keys)))
    # Imported only now, while the nodes' daemons start.
    from twin.backends.live.lab import LiveLab
    from twin.backends.live.server import Server

    lab = LiveLab(
        fabric, order.backend, site, order.folder, keys, lambda text: _tell(progress=text)
    )
    server = Server(lab, order.folder / registry.SOCKET, order.owner)
    _tell(ready=True)
    server.serve()


def main() -> None:
    signal.signal(signal.SIGTERM, _stop)
    os.umask(0o022)
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65536), most))
    order: Order = pickle.load(sys.stdin.buffer)
    try:
        with ExitStack() as cleanup:
            cleanup.callback(shutil.rmtree, order.folder, ignore_errors=True)
            registry.record_process(order.folder)
            threading.Thread(target=_watch_launcher, daemon=True).start()
            _run(order, cleanup)
    except TwinError as error:
        _tell(error=str(error))
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        _tell(error=f"{error!r} in {place.name}. `twin doctor` may say why.")
    finally:
        os._exit(0)  # Threads may be in the middle of a run.


if __name__ == "__main__":
    main()
