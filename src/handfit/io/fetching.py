"""Getting MediaPipe's hand networks into the user's cache. Nothing else in handfit downloads anything."""

import subprocess
import sys
import zipfile
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

from handfit.core.errors import HandfitError
from handfit.core.files import atomic_file, writing
from handfit.core.validation import Name, checked
from handfit.tracking.color.networks import CHECKSUMS, cache_folder, is_published

_RELEASE = "mediapipe==0.10.14"  # current releases no longer hold the networks
# Every platform's wheel has the same files, and none is installed or run. So one wheel serves every machine.
_WHEEL = "--only-binary=:all:", "--python-version=3.11", "--platform=manylinux2014_x86_64"
_LARGEST = 16 << 20  # bytes of one network


def _downloaded(folder: Path) -> Path:
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", *_WHEEL, f"--dest={folder}", _RELEASE]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode or (wheel := next(folder.glob("*.whl"), None)) is None:
        reason = "".join(result.stderr.strip().splitlines()[-1:])
        raise HandfitError(f"pip could not download {_RELEASE} ({reason}). Get that wheel elsewhere, and name it.")
    return wheel


def _networks_in(path: Path) -> dict[str, bytes]:
    try:
        if path.is_dir():
            files = [file for name in CHECKSUMS for file in path.rglob(name)]
            return {file.name: file.read_bytes() for file in files if file.stat().st_size < _LARGEST}
        with zipfile.ZipFile(path) as archive:
            entries = {Path(each.filename).name: each for each in archive.infolist() if each.file_size < _LARGEST}
            return {name: archive.read(entry) for name, entry in entries.items() if name in CHECKSUMS}
    except (OSError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise HandfitError(f"Cannot read {path} ({error}). Name the wheel of {_RELEASE}, or a folder.") from error


def _faulty(networks: dict[str, bytes]) -> list[str]:
    return [name for name in CHECKSUMS if not is_published(name, networks.get(name, b""))]


@checked
def fetch_models(file: Name | None = None) -> Path:
    """Put the networks that colour needs into the user's cache, after checking their checksums.

    They are Google's, under the Apache-2.0 licence. It needs the `color` extra.

    Args:
        file: The wheel of mediapipe 0.10.14, or a folder that holds its networks. By default pip downloads that wheel,
            unless the cache has them already.

    Returns:
        The folder that they are in.
    """
    folder = cache_folder()
    if file is None and folder.is_dir() and not _faulty(_networks_in(folder)):
        return folder
    with TemporaryDirectory() as scratch:
        networks = _networks_in(path := _downloaded(Path(scratch)) if file is None else Path(file))
    for name in _faulty(networks):
        fault = f"has a {name} with the wrong checksum" if name in networks else f"has no {name}"
        raise HandfitError(f"{path.name} {fault}. The networks must be those in the wheel of {_RELEASE}.")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    for name, data in networks.items():
        with atomic_file(folder / name) as draft:
            draft.write_bytes(data)
    return folder
