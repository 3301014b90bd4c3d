"""The tuned numbers of colour. Lengths are in metres, and are for a hand of average size."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class LiftSettings:
    hand_lengths: tuple[float, float] = 0.09, 0.28  # between which a size, and so a distance, is searched for
    steps: int = 64
    length_sd: float = 0.35  # of the logarithm of the length about the average
    length_ratio: float = 0.85  # of a lifted hand's length to the true one
    skin_depth: float = 0.009  # of a joint under the surface that the camera sees
    tolerance: float = 0.02  # of the landmarks' relief
    min_support: float = 0.25  # the fraction of the hand that must meet a surface
    relief_radii: tuple[float, float, float] = 0.007, 0.018, 0.04  # from the bones: on the hand, and a ring around it
    relief_range: float = 0.05  # before and behind the hand, at which depths are capped
    min_relief: float = 0.006  # by which a hand stands out from a smooth surface through it and its surroundings


@dataclass(frozen=True)
class MatchSettings:
    """Landmarks against the keypoints from depth, across the view, once any shift between the two is taken out."""

    min_presence: float = 0.7
    gate: float = 0.012  # the median distance past which they are of another hand or moment
    max_shift: float = 0.1  # landmarks that lie farther off are of another hand, however alike
    gate_per_error: float = 1.5  # added, times the keypoints' expected error
    sd: float = 0.018  # three times a landmark's error, because they err together. A hidden one does not count.
    flesh: float = 0.024  # a keypoint that lies deeper under the surface is hidden
    loss_scale: float = 1.0  # standard deviations
    presence_log_odds: float = 4.0  # that landmarks which match add to the keypoints'
    max_side_log_odds: float = 3.0
    # At a start, lifted landmarks replace keypoints that are less sure than this. In simulation the two then err alike.
    unsure_error: float = 0.01
    unsure_side_log_odds: float = 2.5
    lifted_errors: tuple[float, float] = 0.006, 0.018  # across the view and along it


class SkinSettings(NamedTuple):
    """Refining the keypoint network's mask by the hand's colour. A kernel reads it."""

    rate: float = 0.2  # the newest frame's weight in the histograms
    floor: float = 1e-4  # added to a bin's share, so that a colour that has not been seen is not the hand's
    sure_log_odds: float = 1.5  # of the mask, beyond which a pixel is learned from
    reach: float = 0.04  # from the keypoints, within which colour counts
    gain: float = 1.5  # of the colour's log-odds against the mask's
    mask_log_odds: tuple[float, float] = -8.0, 3.0  # between which the mask is held, so that colour can overrule it
    max_shift: int = 4  # pixels of the crop, by which the colour is moved to meet the mask
    shift_cost: float = 0.01  # of agreement, for each of those pixels
    min_agreement: float = 0.75  # of colour and mask, on the hand and around it, below which colour is not used


@dataclass(frozen=True)
class RegistrationSettings:
    frames: int = 30  # the latest with a match, whose median shift and scale are those of the registration
    min_frames: int = 3  # before the shift is corrected
    named_frames: int = 6  # before a fault is named
    named_shift: float = 0.012  # at the hand
    named_scale: float = 0.2  # of the logarithm


@dataclass(frozen=True)
class ScheduleSettings:
    """How often the networks run. Intervals are in frames."""

    search_interval: int = 4  # of the palm detector, while there is no hand
    min_palm_log_odds: float = -1.0
    max_palms: int = 3
    needed_sd: float = 0.008  # the joints' mean stated error, above which the fit gets landmarks
    needed_interval: int = 2  # of those
    check_interval: int = 6  # below that, of a look that only confirms the hand, and that no frame waits for
    patience: int = 2  # looks in a row without a match, after which the hand is searched for nearby, and looks are rare
    max_interval: int = 12
    wide_view: float = 2.0  # times the crop, in which a hand that is not where it is expected is searched for
    still_distance: float = 0.05  # a track that has stayed within this, unseen by colour, gives way to one that it sees
    kept_shift: float = 0.3  # of a crop's half size, by which a kept crop may differ from the one that is wanted
    color_interval: int = 3  # between two frames from which the hand's colour is learned
    kept: int = 4000  # frames whose landmarks are kept for a second pass


@dataclass(frozen=True)
class ColorSettings:
    lift: LiftSettings = LiftSettings()
    match: MatchSettings = MatchSettings()
    registration: RegistrationSettings = RegistrationSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    skin: SkinSettings = SkinSettings()  # noqa: RUF009
