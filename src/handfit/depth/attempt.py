"""One reading of one frame as a hand of a given side and shape, and how believable it is."""

import math
from typing import NamedTuple

from handfit.compiled import Array
from handfit.depth.fit import Evidence, Fit, evidence_of, fit_afresh, fit_onward
from handfit.depth.lens import DepthImage
from handfit.depth.observation import observe
from handfit.depth.proposer import Proposal
from handfit.hand.pose import Pose
from handfit.hand.surface import Rig

_FEWEST_POINTS, _PLENTY_MORE_POINTS = 10, 90  # a hand that points away shows little past its own arm
_DOUBTFUL_DISAGREEMENT = 0.02


class Attempt(NamedTuple):
    proposal: Proposal
    evidence: Evidence
    fit: Fit

    @property
    def pose(self) -> Pose:
        """In the camera's frame."""
        return self.fit.pose.seen_through(self.proposal.crop.crop_from_camera.T)

    @property
    def confidence(self) -> float:
        """High when the network sees a hand, the model explains its points, and the two agree on the joints."""
        shows = _within((self.evidence.observation.points.shape[1] - _FEWEST_POINTS) / _PLENTY_MORE_POINTS, 0, 1)
        explains = _within((self.fit.explained - 0.3) / 0.6, 0, 1)
        return self.proposal.presence * shows * explains / (1 + (self.fit.disagreement / _DOUBTFUL_DISAGREEMENT) ** 2)

    def side_evidence_against(self, mirrored: "Attempt") -> float:
        """Roughly the log-odds of this side. Each witness is capped, so that no one frame settles the matter."""
        network = (self.proposal.side_log_odds - mirrored.proposal.side_log_odds) / 2
        surface = 6 * math.log((mirrored.fit.misfit + 1e-4) / (self.fit.misfit + 1e-4))
        return _within(network, -4, 4) + _within(surface, -3, 3)


def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def attempt_afresh(image: DepthImage, proposal: Proposal, rig: Rig) -> Attempt:
    evidence = evidence_of(observe(image, proposal), proposal)
    return Attempt(proposal, evidence, fit_afresh(rig, evidence))


def attempt_onward(
    image: DepthImage, proposal: Proposal, rig: Rig, previous: Pose, stiffness: Array | float
) -> Attempt:
    evidence = evidence_of(observe(image, proposal), proposal)
    previous = previous.seen_through(proposal.crop.crop_from_camera)
    return Attempt(proposal, evidence, fit_onward(rig, evidence, previous, stiffness))
