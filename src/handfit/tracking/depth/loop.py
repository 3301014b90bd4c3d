"""The one tracking loop of every depth method: detection, prediction, side, loss and recovery."""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

from handfit.core.compiled import Array
from handfit.geometry.intrinsics import DepthImage
from handfit.hand.pose import SIDES, HandChoice, Side, other_side
from handfit.hand.profile import Profile
from handfit.hand.shape import is_plausible_length
from handfit.hand.state import HandState
from handfit.tracking.color.frame import ColorFrame
from handfit.tracking.depth.belief import Belief
from handfit.tracking.depth.color_cue import with_landmarks
from handfit.tracking.depth.color_guide import ColorGuide
from handfit.tracking.depth.detector import Detection, detect_hands
from handfit.tracking.depth.hand_track import Track
from handfit.tracking.depth.identity import Identities, SizeMonitor
from handfit.tracking.depth.keypoint_network import estimate_centered, estimate_keypoints
from handfit.tracking.depth.method import FitMethod, Hypothesis
from handfit.tracking.depth.settings import SideSettings


class Images(NamedTuple):
    depth: DepthImage
    color: ColorFrame | None


class TrackingLoop:
    """Follows one hand by any method. `expected_side` is the side to favour."""

    def __init__(
        self, method: FitMethod, hand: HandChoice, identities: Identities, expected_side: Side | None, color: ColorGuide
    ) -> None:
        self.color = color
        self.method, self._settings, self._hand, self.identities = method, method.settings, hand, identities
        self._expected_side = expected_side if hand == "auto" else hand
        self.track: Track | None = None
        self.expected: Detection | None = None  # where the caller says that the hand is in the next frame
        self.first_side: Side | None = None
        self.refused_length: float | None = None  # of a hand in the last frame that was refused for its size
        self.status = "waiting for a frame"
        self._lost: Track | None = None
        self._candidate: Track | None = None
        self._latest: Track | None = None
        self._sizes = SizeMonitor(self._settings.identity)
        self._frames, self._bystander_time = 0, -math.inf

    def update(self, images: Images, time_s: float, occupied: Sequence[Array]) -> HandState | None:
        """`occupied` holds the centres of hands that are not to be picked up."""
        image = images.depth
        self.color.advance(images.color)
        self._frames, self.refused_length, track = self._frames + 1, None, self.track
        if (shapes := self.identities.advance(time_s)) and track:
            track.shapes = shapes
        if track is not None and not (self._follow(track, image, time_s) and self._hand in ("auto", track.hand.side)):
            self._lost = track if self._is_sure_of_side(track) else self._lost
            self._bystander_time, track = time_s, None
        if track is not None:
            track = self._seen_in_color(track, image, occupied) or self._recover(track, image)
        self.track = track = track or self._detect(image, time_s, occupied)
        self.expected = None
        if track is None:
            return None
        if track is not self._latest:
            self._begin(track)
        elif self.identities.can_compare and track.measured is None:
            self._watch_size(track)
        self._learn(track, image)
        if track.is_foreign or (self.identities.is_locked and track.shapes is track.measured):
            self.status = "the hand in view is not the one of the locked profile"
            return None
        if not is_plausible_length(length := track.hand.shape.hand_length):
            self.refused_length = length
            self.status = f"the hand measures {1000 * length:.0f} mm, so the depth unit or the intrinsics are wrong"
            return None
        self._remember(track)
        self.status = f"tracking a {track.hand.side} hand"
        return track.hand

    def backward(self, earlier: Iterable[tuple[float, Images]]) -> Iterator[HandState]:
        """The tracked hand in the frames before this one, the latest first, until it is lost. Nothing is learned."""
        if self.track is None or not self.method.is_reversible:
            return
        track, side = self.track.reversed(), self.track.hand.side
        loop = copy.copy(self)
        loop.color = self.color.copied()
        for time_s, (image, color) in earlier:
            loop.color.advance(color)
            if not loop._follow(track, image, time_s) or track.hand.side != side:
                return
            yield track.hand

    def drop_track(self) -> None:
        self.track = None

    def _is_sure_of_side(self, track: Track) -> bool:
        return track.side_log_odds >= self._settings.side.sure

    def _detect(self, image: DepthImage, time_s: float, occupied: Sequence[Array]) -> Track | None:
        """A track that is believed. The best of those that are not is followed on, unreported, as the candidate."""
        own, candidate, self._candidate, self.status = self._settings, self._candidate, None, "looking for a hand"
        occupied = [*occupied]
        for track in self._tracks(image, time_s, candidate, occupied):
            is_sure = track.belief.log_odds > own.belief.sure
            if self._hand not in ("auto", track.hand.side):
                if is_sure:
                    occupied.append(track.center)  # a poorer crop of it could pass for the other side
                    self.status = f"looking for a {self._hand} hand, but only a {track.hand.side} one is in view"
            elif is_sure and self._lost is not None and self._is_bystander(track, self._lost):
                self._bystander_time, self.status = time_s, f"waiting for the {self._lost.hand.side} hand to return"
            elif is_sure:
                self._candidate = None
                return track
            elif track.belief.log_odds > (self._candidate.belief.log_odds if self._candidate else own.belief.weak):
                self._candidate = track
        return None

    def _tracks(
        self, image: DepthImage, time_s: float, candidate: Track | None, occupied: Sequence[Array]
    ) -> Iterator[Track]:
        """The candidate in this frame, and then a new track from each of the best detections.

        The caller may add to `occupied` between tracks, so each detection is checked again in its turn.
        """
        own, lost = self._settings.start, self._lost

        is_free = partial(self._is_free, occupied)
        if (
            candidate
            and self._follow(candidate, image, time_s)
            and is_free(candidate.center, candidate.hand.shape.hand_length)
        ):
            candidate.belief.add(image, candidate.hypothesis)
            yield candidate
        detections = detect_hands(image, self._frames - 1, self._settings.detector)
        detections = [
            each for each in detections if each.log_odds > own.min_log_odds and is_free(each.center, each.length)
        ]
        detections = [*self.color.detections(image, is_free), *detections[: own.max_detections]]
        # The hand that is meant is the one that was lost, or else the one that is held toward the camera.
        detections.sort(key=lambda each: math.dist(each.center, lost.center) if lost else each.center[2])
        detections = [self.expected, *detections] if self.expected else detections
        for each in detections:
            if is_free(each.center, each.length) and (
                track := self._initialize(image, time_s, each, self._expected_side)
            ):
                yield track

    def _is_free(self, occupied: Sequence[Array], center: Array, length: float) -> bool:
        return all(math.dist(center, other) > self._settings.start.occupied_distance * length for other in occupied)

    def _seen_in_color(self, doubted: Track, image: DepthImage, occupied: Sequence[Array]) -> Track | None:
        """A hand elsewhere, in place of a track that colour doubts."""
        if not self.color.doubts(doubted.center):
            return None
        for detection in self.color.detections(image, partial(self._is_free, [*occupied, doubted.center])):
            track = self._initialize(image, doubted.time_s, detection, self._expected_side)
            if track and track.belief.log_odds > self._settings.belief.sure and self._hand in ("auto", track.hand.side):
                return track
        return None

    def _is_bystander(self, track: Track, lost: Track) -> bool:
        """A hand of the other side that was already in view when the tracked one was lost."""
        own = self._settings.recovery
        has_stayed = track.time_s - self._bystander_time < own.bystander_gap
        return has_stayed and track.time_s - lost.time_s < own.bystander_wait and track.hand.side != lost.hand.side

    def _initialize(
        self, image: DepthImage, time_s: float, detection: Detection, expected: Side | None
    ) -> Track | None:
        """Try a detection as a hand of either side: on the known shape and, if its size is far off, on a new one."""
        settings, own, known = self._settings, self._settings.start, self.identities.current
        rough = [estimate_keypoints(image, detection, side) for side in SIDES]
        if max(each.presence for each in rough) < own.min_presence:
            return None
        sides = [estimate_keypoints(image, each.detection, each.side) for each in rough]
        sides = self.color.at_start(image, detection, sides)
        likelier = max(sides, key=lambda each: each.side_log_odds)
        length, known = likelier.detection.length, self.identities.for_side(known, likelier.side, time_s) or known
        is_known_size = known is not None and abs(math.log(length / known.shape.hand_length)) <= own.other_size
        estimators = [] if known is None else [known, *self.identities.alternatives]
        is_fixed = self.identities.is_settled or not self.method.measures_shape
        if known is None or not (is_fixed or is_known_size or not likelier.is_within(image, settings.keypoints)):
            estimators.append(self.method.shape_estimator(Profile.average(length), is_known=False, is_locked=False))
        readings = []
        for shapes in estimators:
            right, left = (self.method.initialize(image, keypoints, shapes) for keypoints in sides)
            log_odds = _side_log_odds(right, left, settings.side)
            log_odds += {"right": 1, "left": -1, None: 0}[expected] * settings.side.prior
            readings.append((left if log_odds < 0 else right, shapes, abs(log_odds)))
            if readings[-1][0].confidence > own.confidence:
                break
        best, shapes, log_odds = max(readings, key=lambda reading: reading[0].confidence)
        belief = Belief(detection, known.shape.hand_length if known and is_known_size else None, settings.belief)
        belief.add(image, best)
        track = Track(shapes, belief, log_odds, time_s, settings)
        track.accept(image, best, time_s)
        return track

    def _follow(self, track: Track, image: DepthImage, time_s: float) -> bool:
        """Move a track on to this frame. False means that the hand is lost."""
        settings, side, prediction = self._settings, track.hand.side, track.predict(time_s)
        around = Detection(track.center + prediction.translation, track.heading, track.shapes.shape.hand_length)
        self.color.start_look(track.hand, prediction.translation, time_s)
        around, keypoints = estimate_centered(image, around, side, settings)
        keypoints = with_landmarks(keypoints, landmarks := self.color.landmarks(keypoints), settings.color.match)
        if self._is_sure_of_side(track):  # until then, both sides are judged by the same kind of mask
            keypoints = self.color.segmented(keypoints)
        if keypoints.presence < settings.recovery.min_confidence:
            return False
        hypothesis = self.method.track(image, keypoints, track.shapes, prediction)
        log_odds = min(keypoints.side_log_odds, settings.side.max_per_source)
        if not self._is_sure_of_side(track):
            mirrored = with_landmarks(
                estimate_keypoints(image, around, other_side(side)), landmarks, settings.color.match
            )
            other = self.method.initialize(image, mirrored, track.shapes)
            log_odds = _side_log_odds(hypothesis, other, settings.side)
            hypothesis = other if track.side_log_odds + log_odds < 0 else hypothesis
        total = abs(track.side_log_odds + max(log_odds, -settings.side.likely))
        track.side_log_odds = min(total, settings.side.max_total)
        if hypothesis.confidence < settings.recovery.min_confidence:
            return False
        track.advance(image, hypothesis, time_s, prediction)
        return True

    def _recover(self, track: Track, image: DepthImage) -> Track:
        """A track that has fitted poorly for a while may have the wrong size or side, so a new start may replace it."""
        own, wanted = self._settings.recovery, self._settings.start.confidence
        track.shortfall = max(track.shortfall + wanted - track.hypothesis.confidence, 0.0)
        if track.shortfall < own.patience:
            return track
        track.shortfall = 0.0
        other = self._initialize(image, track.time_s, track.hypothesis.keypoints.detection, track.hand.side)
        if other is None or (self._is_sure_of_side(track) and other.hand.side != track.hand.side):
            return track
        other.since = track.since
        return other if other.hypothesis.confidence > track.hypothesis.confidence + own.margin else track

    def _begin(self, track: Track) -> None:
        """A new appearance may be another person's, so it is measured apart from the shape that it is tracked on."""
        latest, self._latest, known = self._latest, track, self.identities.current
        self._sizes = SizeMonitor(self._settings.identity)
        self.color.begin(track.center)
        if not (self.identities.can_compare and self.method.measures_shape):
            return
        if track.shapes is not known:
            track.measured = track.shapes
        elif latest and latest.measured and track.time_s - latest.time_s < self._settings.identity.gap:
            track.measured, track.since = latest.measured, latest.since
        else:
            self._measure_anew(track, track.since)

    def _watch_size(self, track: Track) -> None:
        since = self._sizes.step_time(track.hypothesis.keypoints.detection.length, track.jump, track.time_s)
        if since is not None and self.method.measures_shape:
            self._measure_anew(track, since)

    def _measure_anew(self, track: Track, since: float) -> None:
        start = Profile.average(track.hypothesis.keypoints.detection.length)
        track.measured, track.since = self.method.shape_estimator(start, is_known=False, is_locked=False), since

    def _learn(self, track: Track, image: DepthImage) -> None:
        settings = self._settings
        is_sound = (
            track.hypothesis.confidence > settings.shape.min_confidence and track.side_log_odds > settings.side.likely
        )
        if is_sound and track.hypothesis.keypoints.is_within(image, settings.keypoints):
            self.method.learn(track.hypothesis, track.hand.seen, track.measured or track.shapes)
            if track.measured and (shapes := self.identities.identify(track.measured, track.since)):
                track.is_foreign = self.identities.is_locked and shapes is track.measured
                track.shapes, track.measured = shapes, None

    def _remember(self, track: Track) -> None:
        self.identities.count(track.shapes, track.since)
        track.shapes = self.identities.for_side(track.shapes, track.hand.side, track.since) or track.shapes
        if self._is_sure_of_side(track):
            self._expected_side, self.first_side = track.hand.side, self.first_side or track.hand.side


def _side_log_odds(first: Hypothesis, second: Hypothesis, settings: SideSettings) -> float:
    """One frame's evidence that the hand has the side of `first`, and not that of `second`."""
    network = (first.keypoints.side_log_odds - second.keypoints.side_log_odds) / 2
    log_odds = min(max(network, -settings.max_network), settings.max_network)
    if first.fit is not None and second.fit is not None:
        surface = settings.residual_gain * math.log((second.fit.residual + 1e-4) / (first.fit.residual + 1e-4))
        log_odds += min(max(surface, -settings.max_per_source), settings.max_per_source)
    return log_odds


def update_loops(loops: Sequence[TrackingLoop], images: Images, time_s: float) -> list[HandState | None]:
    """One frame for each hand's loop. If two come to follow one hand, the less confident one drops it."""
    hands = [
        loop.update(images, time_s, [other.track.center for other in loops if other is not loop and other.track])
        for loop in loops
    ]
    for first, second in combinations(range(len(loops)), 2):
        one, other = loops[first].track, loops[second].track
        near = loops[first].method.settings.recovery.same_hand_distance
        if one and other and math.dist(one.center, other.center) < near:
            weaker = second if other.hypothesis.confidence < one.hypothesis.confidence else first
            loops[weaker].drop_track()
            hands[weaker] = None
    return hands
