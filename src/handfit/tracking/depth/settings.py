"""The tuned numbers of depth tracking, stage by stage.

Lengths are in metres, angles in radians and times in seconds. Tolerances of the fit are for a hand of average size, and
scale with the hand. Sizes that the networks' weights depend on are in `crop.py`.
"""

from dataclasses import dataclass
from math import radians
from typing import NamedTuple

from handfit.tracking.color.settings import ColorSettings


@dataclass(frozen=True)
class DetectorSettings:
    grid_cells: int = 4000  # pixels that are sampled to find each level's extent
    reach: float = 1.26  # a level answers for depths within this ratio of its own distance
    min_step: float = 0.6  # image pixels between a level's; a finer level would show no hand
    max_pixels: int = 600_000  # of a level; only a lens far wider than a pinhole image suits gives more
    pixels_per_frame: int = 16_000  # a level with n times as many is searched in every n-th frame
    vote_log_odds: float = -2.5  # a cell above this votes
    scored_votes: int = 3  # a detection's log-odds are the mean of its best so many
    merge_distance: float = 0.35  # hand lengths within which votes are for one hand
    max_detections: int = 6


@dataclass(frozen=True)
class KeypointSettings:
    recrop_distance: float = 0.12  # hand lengths from the crop's centre, past which the network runs again
    recrop_cosine: float = 0.88  # likewise, between the crop's heading and the hand's
    min_in_view: float = 0.9  # the fraction of the joints that a whole hand has inside


@dataclass(frozen=True)
class CostSettings:
    """Each cost term's standard deviation, and the scale of its Cauchy loss."""

    flying_step: float = 2.5  # pixel widths behind its neighbour, past which a pixel is dropped as flying
    point_sd: float = 0.005  # far above a sensor's noise, because neighbouring points err together
    point_loss_scale: float = 0.003
    silhouette_sd: float = 0.009  # wide, because sensors lose thin parts and fatten near ones
    free_space_sd: float = 0.005
    silhouette_loss_scale: float = 0.005  # also of the free-space term
    obstacle_sd: float = 0.002
    obstacle_margin: float = 0.002  # by which flesh gives way at no cost
    obstacle_reach: float = 0.022  # from the keypoints, within which another surface's points count
    max_obstacle_points: int = 100
    keypoint_sd_factor: float = 3.2  # times the network's expected error, because its joints err together
    keypoint_sd_floor: float = 0.001
    prior_weight: float = 0.2  # low, because the network has already applied the same prior


@dataclass(frozen=True)
class FitSettings:
    coarse_stride: int = 3  # a coarse fit uses every so many points
    keypoint_steps: int = 10  # of the solver, on the keypoints alone, in a first frame
    initial_steps: int = 8  # of the coarse fit that follows
    coarse_steps: int = 2  # from each start, in a later frame
    restart_steps: int = 4  # on the keypoints alone, for the second start
    final_steps: int = 3  # on all points
    restart_deviation: float = 2.0  # the second start is tried if a joint is so many squared SDs from its keypoint
    worse_keypoint_weight: float = 0.3  # of keypoints that fit the depth worse than the previous pose


@dataclass(frozen=True)
class ConfidenceSettings:
    """Confidence is the network's presence times two factors: the points' inlier fraction, and the keypoints' fit."""

    inlier_fractions: tuple[float, float] = 0.3, 0.9  # between which the first factor rises from 0 to 1
    inlier_distance: float = 0.005  # from the surface; the residual is capped at twice this
    keypoint_distance: float = 0.02  # the joints' mean distance from the keypoints that halves the confidence


@dataclass(frozen=True)
class ErrorSettings:
    """An SD is the root of the summed squares of these weights, each times its sign of error.

    The doubt is one over the fit's confidence, less one.
    """

    # The Hessian's SD, the distance from the keypoint, the network's expected error if hidden, the doubt, the points'
    # residual, and one.
    joints: tuple[float, ...] = 0.7, 0.49, 0.53, 0.0077, 2.2, 0.00072
    # The Hessian's SD, the next joint's distance and expected error, the doubt, the residual, and one for each of a
    # digit's angles.
    angles: tuple[float, ...] = 0.6, 8.1, 2.1, 0.25, 22.0, 0.06, 0.0, 0.069, 0.0
    information: float = 4.0  # times the Hessian, for the smoother: only a part of the error differs between frames
    half_information_doubt: float = 0.4


@dataclass(frozen=True)
class MotionSettings:
    """Prediction of the hand's place, and the adaptive motion prior on its angles."""

    velocity_fraction: float = 0.6  # of the last velocity, which the hand is expected to keep
    max_extrapolation: float = 0.1  # for so long
    min_interval: float = 1 / 120  # frames that are closer count as this far apart
    still_sd: float = radians(5)  # of an angle's change in a thirtieth of a second, on a digit that has been still
    moving_sd: float = radians(18)  # the most, on one that moves fast
    speed_gain: float = 4.0  # SD that is added for each radian of recent change in a thirtieth of a second
    speed_smoothing: float = 0.5  # the weight of the newest frame in that change


@dataclass(frozen=True)
class StartSettings:
    max_detections: int = 2  # that are tried in one frame
    min_log_odds: float = -1.5  # of a detection that is tried
    occupied_distance: float = 0.35  # hand lengths from a hand that is followed, within which a detection is ignored
    min_presence: float = 0.05  # below this, a detection is dropped before its second crop
    other_size: float = 0.14  # the log of a length over the known one, past which it may be another person's
    confidence: float = 0.5  # above which no other shape is tried


@dataclass(frozen=True)
class BeliefSettings:
    """The log-odds that a new track is a hand. `benchmarks/belief.py` fits the weights and the offset."""

    # The keypoint network's log-odds, the detector's, the fit's confidence, and the absolute log of the length over
    # the known or the average one. The fit's residual and the log-odds of the side help only on familiar clutter.
    weights: tuple[float, ...] = 1.17, 0.36, 3.34, -1.99
    offset: float = -10.2
    max_detector: float = 10.0  # a restart of a tracked hand has no detection, and counts as this
    hopeless: float = -5.0  # below this, one crop is enough to judge by
    color: float = 9.0  # added once colour has seen the hand too
    color_confidence: float = 0.4  # that the fit must then have: clutter behind an unrelated picture has less
    view_distance: float = 0.015  # by which the hand's points must have moved for a frame to be a new view
    view_gain: float = 0.25  # for each new view
    max_views: int = 8
    weak: float = -2.0  # below this the track is dropped
    sure: float = 1.3  # above this it is reported


@dataclass(frozen=True)
class SideSettings:
    """Log-odds of the tracked side, summed over frames. Each source is capped, so that no one frame decides."""

    prior: float = 3.0  # for the side that was asked for or last seen
    max_per_source: float = 4.0  # in one frame, from the residuals, or from the network on one side's crop
    max_network: float = 7.5  # from the network on both sides' crops: it outvotes the prior and the residuals together
    residual_gain: float = 6.0  # times the log of the ratio of the two sides' residuals
    likely: float = 5.0  # the shape is learned above this, and a frame takes away at most this
    sure: float = 15.0  # above this the other side is no longer fitted
    max_total: float = 40.0


@dataclass(frozen=True)
class RecoverySettings:
    min_confidence: float = 0.1  # below this, or this presence, the hand is lost
    patience: float = 1.0  # summed shortfall from the start's confidence, at which a new start is tried
    margin: float = 0.2  # of confidence, by which the new start must win
    same_hand_distance: float = 0.025  # two tracks this close follow one hand
    bystander_gap: float = 0.5  # after a loss, a hand of the other side is ignored until it has been away so long
    bystander_wait: float = 5.0  # or for this long in all


@dataclass(frozen=True)
class IdentitySettings:
    """Telling one person's hand from another's by its size: the mean of the logarithms of its length and breadth."""

    frames: int = 30  # well-fitted ones, on which an appearance is measured
    tolerance: float = 0.07  # one simulated hand differs from itself by 0.028 (RMS) between kinds of motion
    locked_tolerance: float = 0.09  # wider, because a hand that differs from a locked profile is refused
    early_frames: int = 10  # after which a hand that is far off is already another
    early_tolerance: float = 0.12
    usual_sd: float = 0.035  # of a measured length, relative; a profile that is less sure widens the tolerance
    size_step: float = 0.045  # of the keypoints' size from its running mean, at which a track may have changed hands
    jump: float = 0.03  # of the joints from their predicted places, with which that must begin
    step_frames: int = 3  # for which that must last
    gap: float = 0.2  # a track that begins sooner after a loss goes on with the same measurement


@dataclass(frozen=True)
class ShapeSettings:
    min_confidence: float = 0.5  # of a frame that is learned from
    keyframes: int = 40
    converged_frames: int = 450  # with every keyframe, after which simulated bones gain under 0.1 mm
    early_frames: int = 30  # each of these is learned from
    stride: int = 3  # and later every so many
    novelty: tuple[float, float] = 0.1, 0.5  # a new keyframe's least distance from the others, with none and with all
    angle_novelty: tuple[float, ...] = 0.35, 0.35, 0.35, 0.15  # of a digit's angles in that distance, per radian
    replace_ratio: float = 0.9  # a frame replaces a like keyframe if its residual is under this fraction of that one's
    refit_steps: int = 2
    keypoint_weight: float = 1.5  # against their weight in the fit, because they say more about bones than the surface
    frame_weight: float = 0.5  # frames share the model's faults, so they are far from independent
    outlier_power: float = 4.0  # a keyframe's weight falls with this power of its residual over the median
    stated_fraction: float = 0.2  # of the keyframes' information, which goes into the stated uncertainty
    skeleton_sd: float = 0.004  # added to the population's spread: joints lie less surely under real skin
    max_deviations: float = 3.0  # of any value from a typical hand of that length


@dataclass(frozen=True)
class PriorSettings:
    """Learning the hand's own prior and limits."""

    poses: int = 200  # that are kept
    novelty: float = radians(8)  # by which some angle must have changed for a pose to be kept
    most_skipped: int = 8  # frames, after which one is kept anyway
    stride: int = 3  # poses between two fits of the prior
    kept_prior: float = 0.1  # the fraction of the prior that is left in the poses from which its mean is learned
    unusual_sds: tuple[float, float] = 1.2, 2.2  # of a digit's mean from the population's, over which it takes over
    population_poses: float = 5.0  # that the population's prior counts for
    most_personal: float = 0.85  # of the prior
    least_sd: float = radians(3)  # of any combination of the angles
    limit_fraction: float = 0.15  # of the seen poses, which must lie near a limit to move it
    limit_poses: int = 1  # and so many more
    limit_margin: float = radians(8)  # by which the limit then lies beyond them


@dataclass(frozen=True)
class DigitSettings:
    """Evidence that a digit is missing, summed over unlike views."""

    is_used: bool = True
    log_odds: tuple[float, ...] = -2.0, 1.0, 4.0  # the network's, that it is there
    evidence: tuple[float, ...] = 1.0, 0.0, -1.0  # that a view gives at each of those
    facing: tuple[float, float] = -0.4, 0.0  # cosines of the palm to the camera, over which a view starts to count
    views: int = 40
    novelty: float = 0.25  # a new view's least distance from the others, measured as between keyframes
    smoothing: float = 0.3  # the weight of a frame in a view that is already kept
    needed: float = 5.0  # above this it is reported as missing
    kept: float = -3.0  # until the sum falls to this


class ObjectSettings(NamedTuple):
    """Fitting a held object's pose. A kernel reads it."""

    max_points: int = 400
    point_sd: float = 0.006
    loss_scale: float = 0.002  # of the cost by which starts are compared
    search: float = 0.025  # how far before and behind a point its ray looks for the object
    grip_translation_sd: float = 0.006  # of the object from where the hand puts it
    grip_rotation_sd: float = radians(7)


@dataclass(frozen=True)
class HeldSettings:
    fit: ObjectSettings = ObjectSettings()  # noqa: RUF009
    wide_scales: tuple[float, ...] = 0.02, 0.015, 0.01, 0.007, 0.005, 0.003, 0.003  # a step's loss, from a rough start
    narrow_scales: tuple[float, ...] = 0.008, 0.004, 0.003  # and from a good one
    retry_frames: int = 5  # the usual grip is tried as a start once in so many
    grip_frames: int = 20  # over which the grip is averaged
    overlap_sd: float = 0.0015  # of the hand and the object
    overlap_margin: float = 0.0015
    max_twist_sd: float = radians(4)  # about the grip's axis, up to which the object's rotation counts as seen


@dataclass(frozen=True)
class ParticleFilterSettings:
    """What the 2015 paper leaves open. `ParticleSettings` has the counts that it states."""

    likelihood_sd: float = 0.035  # of the distance D
    palm_sd: tuple[float, ...] = (0.007,) * 3 + (radians(7),) * 3  # of a proposal, in a thirtieth of a second
    digit_sd: tuple[float, ...] = radians(9), radians(4), radians(11), radians(8)
    fine_palm_fraction: float = 0.4  # of `palm_sd`, in the palm's second pass
    whole_hand_fraction: float = 0.15  # of both, in the last pass
    log_step_size: tuple[float, float] = -0.3, 0.6  # mean and SD; particles differ, to serve slow motion and fast
    intervals: tuple[float, float] = 0.25, 4.0  # thirtieths of a second, between which proposals grow with the interval
    velocity_fraction: float = 0.7
    swarm_size_sd: float = 0.07  # of the logarithm of the whole size, in the first generation
    swarm_parameter_sd: float = 0.03  # and of each parameter
    max_disproportion: float = 0.2  # of the logarithm of one parameter, from their mean
    confidence_distances: tuple[float, float] = 0.25, 0.85  # of D, over which the confidence falls to zero


@dataclass(frozen=True)
class DepthSettings:
    detector: DetectorSettings = DetectorSettings()
    keypoints: KeypointSettings = KeypointSettings()
    costs: CostSettings = CostSettings()
    fit: FitSettings = FitSettings()
    confidence: ConfidenceSettings = ConfidenceSettings()
    errors: ErrorSettings = ErrorSettings()
    motion: MotionSettings = MotionSettings()
    start: StartSettings = StartSettings()
    belief: BeliefSettings = BeliefSettings()
    side: SideSettings = SideSettings()
    recovery: RecoverySettings = RecoverySettings()
    identity: IdentitySettings = IdentitySettings()
    shape: ShapeSettings = ShapeSettings()
    prior: PriorSettings = PriorSettings()
    digits: DigitSettings = DigitSettings()
    held: HeldSettings = HeldSettings()
    color: ColorSettings = ColorSettings()  # noqa: RUF009


BARE_HAND = DepthSettings()
HOLDING_HAND = DepthSettings(
    # Many fingers are occluded, and a firm prior on them would make the labels late.
    motion=MotionSettings(still_sd=radians(24), moving_sd=radians(24)),
    # The user has said that there is a hand on this controller.
    belief=BeliefSettings(sure=BeliefSettings.sure - 1.5),
    # The network has seen no such hand on a controller, and a controller's model has five digits.
    digits=DigitSettings(is_used=False),
)
PARTICLE_FILTER = ParticleFilterSettings()
