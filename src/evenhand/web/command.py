"""`evenhand serve`."""

import signal
import socket
import webbrowser
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Annotated

from cyclopts import Parameter, validators

from evenhand.errors import InputError


def command(
    *,
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 0,
    no_browser: bool = False,
) -> None:
    """Audit a log, and open saved results, on a page that only this computer can reach.

    Parameters
    ----------
    port
        The port on 127.0.0.1. With 0, any free one.
    no_browser
        Print the address without opening it.
    """
    import uvicorn

    from evenhand.web.app import build
    from evenhand.web.site import Site

    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Cannot use port {port}: {error.strerror}. Leave out --port.") from None
    # However the server is told to stop, it unwinds as from Ctrl-C, and so deletes the uploads.
    for stop in signal.Signals:
        if stop.name in {"SIGTERM", "SIGHUP", "SIGBREAK"}:
            signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), listener, TemporaryDirectory(prefix="evenhand-") as private:
        site = Site(Path.cwd().resolve(), Path(private), listener.getsockname()[1])
        with site.work:
            print(f"Evenhand is at {site.address}")
            print("Press Ctrl-C to stop it and delete the files that you gave it.", flush=True)
            if not no_browser:
                Thread(target=webbrowser.open, args=[site.address], daemon=True).start()
            config = uvicorn.Config(
                build(site),
                log_level="error",
                lifespan="off",
                ws="none",
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=1,
            )
            uvicorn.Server(config).run([listener])
