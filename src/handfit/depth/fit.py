"""Fitting the hand's pose to one frame."""

from operator import add
from typing import NamedTuple

from handfit.compiled import Array, kernel
from handfit.depth.held_fit import Obstacle, obstacle_equations
from handfit.depth.observation import Observation
from handfit.depth.proposer import Proposal
from handfit.depth.terms import add_empty_space, add_points, nearest_cones
from handfit.hand.equations import Equations, cone_sums
from handfit.hand.fitting import Targets, hand_equations
from handfit.hand.joints import JOINT_COUNT
from handfit.hand.kinematics import place
from handfit.hand.pose import Pose
from handfit.hand.priors import AnglePrior, free_hand_prior
from handfit.hand.skeleton import pose_from_joints
from handfit.hand.solver import minimise
from handfit.hand.surface import Rig
from handfit.vectors import length, minus, row

_ON_THE_SURFACE = 0.005
_TARGET_DOUBT = 2.5  # times the network's own expected error, since its joints err together
_PRIOR_WEIGHT = 0.2  # the network has already applied the same prior
_THINNING = 3
_STRAYING = 2.0  # squared deviations of a joint from the proposal
_MISTAKEN_TRUST = 0.3  # in a proposal that strays from the last pose and explains the image worse


class Evidence(NamedTuple):
    """All that one frame says about the hand, in its crop's frame."""

    observation: Observation
    targets: Targets
    prior: AnglePrior

    def trusting_proposal(self, gain: float) -> "Evidence":
        return self._replace(targets=self.targets._replace(weights=gain * self.targets.weights))


class Fit(NamedTuple):
    pose: Pose  # in the crop's frame
    explained: float  # the share of the hand's points that lie on the model
    misfit: float  # their mean robust distance from it, in metres on a hand of average size
    disagreement: float  # the joints' mean distance from the proposal, likewise


@kernel
def depth_equations(rig: Rig, pose: Pose, evidence: Evidence, with_shape: bool) -> Equations:
    placed, sums = place(rig, pose), cone_sums()
    energy = add_points(sums, evidence.observation, placed.spheres)
    energy += add_empty_space(sums, evidence.observation, placed.spheres)
    rest = hand_equations(placed, pose.angles, sums, evidence.targets, evidence.prior, with_shape)
    return Equations(energy + rest.energy, rest.gradient, rest.hessian)


def evidence_of(observation: Observation, proposal: Proposal) -> Evidence:
    deviations = _TARGET_DOUBT * proposal.errors[:, [0, 0, 1]] + 0.001 * observation.scale
    return Evidence(observation, Targets(proposal.joints, deviations**-2), free_hand_prior(_PRIOR_WEIGHT))


def refine(
    rig: Rig, start: Pose, evidence: Evidence, steps: int, obstacle: Obstacle | None = None
) -> tuple[Pose, float]:
    def linearise(pose: Pose) -> Equations:
        equations = depth_equations(rig, pose, evidence, False)
        return (
            equations if obstacle is None else Equations(*map(add, equations, obstacle_equations(rig, pose, obstacle)))
        )

    return minimise(linearise, rig, start, steps)


@kernel
def assess(rig: Rig, pose: Pose, evidence: Evidence) -> Fit:
    spheres, scale = place(rig, pose).spheres, evidence.observation.scale
    distances = nearest_cones(evidence.observation.points, spheres)[0]
    explained = misfit = disagreement = 0.0
    for distance in distances:
        explained += abs(distance) < _ON_THE_SURFACE * scale
        misfit += min(abs(distance) / scale, 2 * _ON_THE_SURFACE)
    for joint in range(JOINT_COUNT):
        disagreement += length(minus(row(spheres, joint), row(evidence.targets.joints, joint)))
    count = max(len(distances), 1)
    return Fit(pose, explained / count, misfit / count, disagreement / (JOINT_COUNT * scale))


def _from_proposal(rig: Rig, evidence: Evidence, angles: Array, steps: int) -> Pose:
    return pose_from_joints(rig, evidence.targets, evidence.prior, angles, steps)


def _sketch(evidence: Evidence) -> Evidence:
    return evidence._replace(observation=evidence.observation.thinned(_THINNING))


def fit_afresh(rig: Rig, evidence: Evidence, obstacle: Obstacle | None = None) -> Fit:
    start = _from_proposal(rig, evidence, evidence.prior.mean, 10)
    return assess(rig, refine(rig, start, _sketch(evidence), 8, obstacle)[0], evidence)


def fit_onward(
    rig: Rig, evidence: Evidence, previous: Pose, stiffness: Array | float, obstacle: Obstacle | None = None
) -> Fit:
    """Race the previous pose against the proposal on a few of the points, and finish the winner on all of them.

    `stiffness` draws the angles to the last ones. It holds hidden fingers still; the data outweighs it on seen ones.
    """
    remembering = evidence._replace(prior=evidence.prior.near(previous.angles, stiffness))
    sketch = _sketch(remembering)
    pose, energy = refine(rig, previous, sketch, 2, obstacle)
    if _strays(rig, pose, evidence.targets):
        rival, rival_energy = refine(rig, _from_proposal(rig, evidence, pose.angles, 4), sketch, 2, obstacle)
        if assess(rig, rival, sketch).misfit > assess(rig, pose, sketch).misfit:
            remembering = remembering.trusting_proposal(_MISTAKEN_TRUST)
        elif rival_energy < energy:
            pose = rival
    return assess(rig, refine(rig, pose, remembering, 3, obstacle)[0], evidence)


def _strays(rig: Rig, pose: Pose, targets: Targets) -> bool:
    misses = place(rig, pose).spheres[:JOINT_COUNT, :3] - targets.joints
    return bool((misses**2 * targets.weights).sum(axis=1).max() > _STRAYING)
