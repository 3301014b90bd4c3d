"""The controller file that a recording carries. `Controller.load` reads one."""

from pathlib import Path

import tomli_w

from handfit.controller.layout import Controller

_NAME = "controller.toml"


def controller_beside(signals: str | Path) -> Path | None:
    path = Path(signals).with_name(_NAME)
    return path if path.is_file() else None


def write_controller(folder: Path, controller: Controller) -> None:
    (folder / _NAME).write_text(tomli_w.dumps(controller.model_dump(exclude_none=True)), encoding="utf-8")
