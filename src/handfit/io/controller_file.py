"""Writing a controller file. `Controller.load` reads one."""

from pathlib import Path

import tomli_w

from handfit.controller.layout import Controller


def write_controller(path: Path, controller: Controller) -> None:
    path.write_text(tomli_w.dumps(controller.model_dump(exclude_none=True)), encoding="utf-8")
