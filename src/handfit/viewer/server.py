"""A viser server that stays on this machine."""

import html
import io
import socket
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import viser
from websockets.asyncio.server import ServerConnection
from websockets.http11 import Request
from websockets.sync.client import connect
from websockets.typing import Subprotocol

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError

FRAME_SECONDS = 1 / 25
_BLUE = 40, 110, 200
# viser gives a slider's arrow keys to the camera as well. HTML that is added to its page runs only handlers.
_KEEP_SLIDER_KEYS = (
    '<img hidden alt="" src="data:image/gif;base64,R0lGODlhAQABAAAAACwAAAAAAQABAAACAkwBADs=" '
    "onload=\"document.body.onkeydown = event => { if (event.target.role == 'slider') event.stopPropagation() }\">"
)


def _is_from_own_page(request: Request, host: str) -> bool:
    """Any page in the user's browser may connect to this machine, also under a name that it has pointed here."""
    asked_for = request.headers.get("Host", "")
    name = urlsplit(f"//{asked_for}").hostname
    is_own_name = not host.startswith(("127.", "localhost")) or name in (host, "localhost")
    return is_own_name and urlsplit(request.headers.get("Origin", f"//{asked_for}")).netloc == asked_for


class Server(viser.ViserServer):
    def __init__(self, title: str, host: str, port: int) -> None:
        try:
            socket.create_server((host, 0)).close()
        except OSError as error:
            raise HandfitError(f"Cannot listen on {host}: {error.strerror}. Use an address of this machine.") from error
        with redirect_stdout(io.StringIO()):  # hides its banner
            super().__init__(host, port, title, verbose=False)
        self._refuse_other_sites(host)
        self.gui.configure_theme(control_width="large", show_logo=False, show_share_button=False, brand_color=_BLUE)
        self.gui.main_panel.dock_right()
        self._errors = self.gui.add_html(_KEEP_SLIDER_KEYS, order=-2)
        self._last_error = ""
        self.scene.set_up_direction("+y")
        self.scene.configure_environment_map(None)
        self.scene.configure_default_lights(False)
        self.scene.add_light_hemisphere("/sky", ground_color=(150, 150, 165), intensity=1.5)
        self.scene.add_light_directional("/key", intensity=1.7, position=(0.6, 1.0, 0.9))
        self.scene.add_light_directional("/fill", intensity=0.9, position=(-1.0, 0.3, -0.5))

    def _refuse_other_sites(self, host: str) -> None:
        """Put the check into `process_request`, the hook that websockets calls before every handshake and file.

        viser neither checks who asks nor keeps its websockets server, so that is reached through one connection of our
        own. Nothing has been put on the page yet, and if viser changes, this raises and no page is served.
        """
        transport, protocol = self._websock_server, Subprotocol(f"viser-v{viser.__version__}")
        address = "127.0.0.1" if host in ("", "0.0.0.0") else host
        with connect(f"ws://{address}:{self.get_port()}", subprotocols=[protocol], proxy=None, max_size=None) as own:
            own.recv()
            listener = next(iter(transport._live_connections.values())).server
        serve_files: Any = listener.process_request

        def process_request(connection: ServerConnection, request: Request) -> Any:
            return serve_files(connection, request) if _is_from_own_page(request, host) else connection.respond(403, "")

        listener.process_request = process_request
        transport.disconnect_all_clients()

    @contextmanager
    def showing_errors(self) -> Iterator[None]:
        """For a page's own threads. An error goes onto the page and the terminal, and the thread carries on."""
        try:
            yield
        except Exception as error:
            text = str(error) if isinstance(error, HandfitError) else f"{type(error).__name__}: {error}"
            if text != self._last_error:
                print(text if isinstance(error, HandfitError) else traceback.format_exc(), file=sys.stderr)
            self.show_error(text)

    def show_error(self, text: str) -> None:
        """An empty text takes it away."""
        alert = f'<div role="alert" style="padding:.5em .8em;background:#d9403a;color:#fff">{html.escape(text)}</div>'
        self._last_error, self._errors.content = text, _KEEP_SLIDER_KEYS + alert * bool(text)

    def on_input(self, control: Any, act: Callable[[Any], None]) -> None:
        """Call `act` with each value that a user gives a control, in order and before anything else can change it."""

        async def handle(event: Any) -> None:
            if event.client is not None:
                with self.showing_errors():
                    act(control.value)

        (control.on_click if hasattr(control, "on_click") else control.on_update)(handle)

    def on_download(self, button: viser.GuiButtonHandle, name: str, make: Callable[[], bytes | None]) -> None:
        def handle(event: Any) -> None:
            with self.showing_errors():
                if event.client is not None and (data := make()) is not None:
                    event.client.send_file_download(name, data, save_immediately=True)

        button.on_click(handle)

    def request_share_url(self, verbose: bool = True) -> None:
        """A page may ask for a public tunnel. It gets none."""

    @property
    def url(self) -> str:
        return f"http://{self.get_host()}:{self.get_port()}"

    def aim(self, target: Array, offset: tuple[float, float, float]) -> None:
        """For every page, open now or later."""
        cameras: list[Any] = [self.initial_camera, *(client.camera for client in self.get_clients().values())]
        for camera in cameras:
            camera.position, camera.look_at = target + np.array(offset), target
            camera.fov, camera.near = 0.7, 0.01

    def stop(self) -> None:
        with redirect_stdout(io.StringIO()):
            super().stop()
