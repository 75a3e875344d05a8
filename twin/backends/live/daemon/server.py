"""Answering a client's requests on the lab's Unix socket, which only the lab's owner can open."""

from __future__ import annotations

import os
import queue
import select
import socket
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from twin.backends.live import protocol
from twin.backends.live.daemon import capture, player
from twin.backends.live.daemon.lab import LiveLab
from twin.errors import InputError, LabError, TwinError
from twin.fabric.model import Endpoint

Request = dict[str, Any]


def _disconnected(client: socket.socket) -> bool:
    """A client sends nothing after its request, so a readable socket means that it has left."""
    poll = select.poll()
    poll.register(client, select.POLLIN)
    return bool(poll.poll(0))


class Server:
    def __init__(self, lab: LiveLab, path: Path, owner: int) -> None:
        self._lab = lab
        self._one_at_a_time = threading.Lock()
        self._listener = socket.socket(socket.AF_UNIX)
        # The socket file inherits this mode, so other users can never open it.
        os.fchmod(self._listener.fileno(), 0o600)
        self._listener.bind(str(path))
        os.chown(path, owner, -1)
        self._listener.listen(64)
        self._handlers: dict[str, Callable[[socket.socket, Request], None]] = {
            "booted": lambda client, _: protocol.send_reply(
                client, (lab.backend, lab.control.booted, bool(lab.spec.sonic), lab.spec.guests)
            ),
            "status": lambda client, _: protocol.send_reply(client, lab.status()),
            "metrics": lambda client, _: protocol.send_reply(
                client, (lab.status(), lab.telemetry.totals())
            ),
            "fabric": self._fabric,
            "play": self._play,
            "connect_ssh": self._connect_ssh,
            "capture": self._capture,
        }

    def serve(self) -> None:
        while True:
            client, _ = self._listener.accept()
            threading.Thread(target=self._handle, args=(client,), daemon=True).start()

    def _handle(self, client: socket.socket) -> None:
        with client, suppress(ConnectionError):
            try:
                with _well_formed():
                    request = protocol.read_request(client)
                    handler = self._handlers[request["op"]]
                handler(client, request)
            except TwinError as error:
                protocol.send_reply(client, error)
            except ConnectionError:
                raise
            except Exception:
                traceback.print_exc()
                text = (
                    "the lab's supervisor hit a bug in roce-twin. Please report this "
                    f"traceback:\n{traceback.format_exc()}"
                )
                protocol.send_reply(client, LabError(text))

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        """Wait until no other client's faults are in place."""
        with self._one_at_a_time:
            if self._lab.broken:
                raise LabError(self._lab.broken)
            yield

    def _fabric(self, client: socket.socket, request: Request) -> None:
        control = self._lab.control
        with self._exclusive():
            fabric, version = control.current(), control.version
            # If the config changed between the two reads, the client must not cache this copy.
            version = version if fabric is control.fabric else -1
        protocol.send_reply(
            client, (version, None if request.get("known") == version >= 0 else fabric)
        )

    def _play(self, client: socket.socket, request: Request) -> None:
        def check() -> None:
            if _disconnected(client):
                raise ConnectionAbortedError

        with _well_formed():
            scenario = protocol.load_scenario(request)
            options = protocol.load_options(request)
        with self._exclusive(), self._lab.manual_traffic_suspended():
            recording = player.play(self._lab, *scenario, options, check)
            self._lab.control.nics.count(recording)
        protocol.send_reply(client, recording)

    def _connect_ssh(self, client: socket.socket, request: Request) -> None:
        with self._lab.connect_ssh(str(request.get("node"))) as sock:
            protocol.send_reply(client, None)
            socket.send_fds(client, [b"."], [sock.fileno()])

    def _capture(self, client: socket.socket, request: Request) -> None:
        fabric, name = self._lab.control.fabric, str(request.get("port"))
        links = fabric.links_between(name)
        if len(links) != 1:
            ports = [e for k in links for e in k.ends if e.node == name] or [Endpoint(name, "PORT")]
            raise InputError(
                "capture", f"{name} has {len(links)} links", f"Name one, as {ports[0]}."
            )
        from twin.backends.live.hosts import codec  # noqa: F401 (so that no run waits for it)

        with self._lab.captures.watching(links[0].a) as records:
            protocol.send_reply(client, None)
            client.sendall(capture.HEADER)
            while not _disconnected(client):
                with suppress(queue.Empty):
                    client.sendall(records.get(timeout=0.1))
        while not records.empty():
            client.sendall(records.get())


@contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError) as error:
        raise InputError("the request to the lab", f"it is malformed: {error}") from None
