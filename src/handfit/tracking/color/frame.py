"""One frame's colour. Nothing is decoded or run until a tracker asks, and two trackers share the work."""

from functools import cached_property

from handfit.core.errors import HandfitError
from handfit.core.pictures import Picture, decoded
from handfit.geometry.camera import Camera
from handfit.tracking.color.landmarks import Landmarks, estimate_landmarks, view_around
from handfit.tracking.color.palms import detect_palms, search_views
from handfit.tracking.color.settings import ColorSettings
from handfit.tracking.color.view import ColorImage, View, color_image


def _landmarks_from_palm(image: ColorImage, view: View) -> Landmarks:
    """A palm gives only a rough crop, so the network runs again on a better one."""
    rough = estimate_landmarks(image, view)
    return estimate_landmarks(image, view_around(image, rough.rough_joints)) if rough.presence > 0.05 else rough


class ColorFrame:
    def __init__(self, picture: Picture, camera: Camera, mirrored: bool) -> None:
        self._picture, self._geometry, self.is_damaged = picture, (camera, mirrored), False
        self._hands: dict[int, list[Landmarks]] = {}
        if not callable(picture):
            self.image  # noqa: B018  (a wrong array is refused in every frame, and not only in those that need it)

    @cached_property
    def image(self) -> ColorImage | None:
        try:
            image = None if (pixels := decoded(self._picture)) is None else color_image(pixels, *self._geometry)
        except HandfitError:
            if not callable(self._picture):
                raise
            image = None  # one odd image in a recording does not end the run
        self.is_damaged = image is None
        return image

    def hands(self, search: int, settings: ColorSettings) -> list[Landmarks]:
        """The first search goes on until it finds a palm. Later ones take the whole image and a part of it in turn."""
        if search not in self._hands and (image := self.image):
            own, (whole, *tiles) = settings.schedule, search_views(image)
            views = [tiles[search // 2 % len(tiles)]] if search % 2 else [whole] if search else [whole, *tiles]
            palms = next(
                filter(None, (detect_palms(image, view, own.min_palm_log_odds, own.max_palms) for view in views)), []
            )
            found = (_landmarks_from_palm(image, view) for view in palms)
            self._hands[search] = [each for each in found if each.presence > settings.match.min_presence]
        return self._hands.get(search, [])
