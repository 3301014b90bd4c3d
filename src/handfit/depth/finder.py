"""Searching a whole scene for hands."""

import math
from typing import NamedTuple

import numpy as np

from handfit.compiled import Array
from handfit.depth.candidates import candidates
from handfit.depth.crop import crop_around, cut, features
from handfit.depth.framing import FINDER_HALF_SIZE, FINDER_SIZE
from handfit.depth.lens import DepthImage
from handfit.hand.shape import AVERAGE_LENGTH
from handfit.runtime import shipped_network

_MOST_PLACES = 64
_FIRST_PLACES = 6  # tried in every search; the others take turns
_OTHER_PLACES = 6
_WORTH_A_SECOND_LOOK = -2.0  # log-odds
_IMAGE_UP = np.array([0.0, -1.0, 0.0])


class Sighting(NamedTuple):
    """A rough idea of a hand, of either side."""

    centre: Array
    heading: Array
    length: float
    log_odds: float = math.inf  # the finder's, if it is the finder that saw it


def _look(image: DepthImage, guesses: list[Sighting], least_log_odds: float, networks: str) -> list[Sighting]:
    """Better guesses, the likeliest first and one for each hand."""
    if not guesses:
        return []
    crops = [crop_around(g.centre, g.heading, FINDER_HALF_SIZE * g.length / AVERAGE_LENGTH) for g in guesses]
    planes = np.array([features(cut(image, crop, FINDER_SIZE).depth, crop) for crop in crops])
    answers = shipped_network(f"{networks}finder")(planes)[0].astype(float)
    sightings: list[Sighting] = []
    for answer, crop in sorted(zip(answers, crops, strict=True), key=lambda pair: -pair[0][0]):
        if answer[0] < least_log_odds:
            break
        centre = crop.local(answer[None, 1:4])[0] @ crop.crop_from_camera
        if all(math.dist(centre, other.centre) > 0.4 * other.length for other in sightings):
            length = crop.half_size * math.exp(answer[7])
            sightings.append(Sighting(centre, answer[4:7] @ crop.crop_from_camera, length, answer[0]))
    return sightings


def find_hands(image: DepthImage, turn: int, networks: str = "") -> list[Sighting]:
    """The likeliest first. Successive values of `turn` cover a cluttered scene at a bounded cost for each."""
    places = candidates(image, _MOST_PLACES)
    others = np.roll(places[_FIRST_PLACES:], -turn * _OTHER_PLACES, axis=0)[:_OTHER_PLACES]
    guesses = [Sighting(place, _IMAGE_UP, AVERAGE_LENGTH) for place in (*places[:_FIRST_PLACES], *others)]
    return _look(image, _look(image, guesses, _WORTH_A_SECOND_LOOK, networks)[:4], 0.0, networks)
