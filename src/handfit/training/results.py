"""What labelling, training and calibration return. None of these needs PyTorch."""

from typing import NamedTuple

from handfit.hand.profile import Profile
from handfit.hand.state import Frame
from handfit.io.storage.dataset import Take
from handfit.tracking.capacitive.model import ModelCard


class LabelingResult(NamedTuple):
    """One labelled recording.

    Attributes:
        take: The signals with their labels.
        clock_offset: Seconds to add to the camera's or the markers' times to get the signals'.
        frames: A right hand in the controller's frame, on the signals' clock.
        profile: The shape that the camera measured, after calibration with the controller's help. None for markers.
    """

    take: Take
    clock_offset: float
    frames: list[Frame]
    profile: Profile | None = None


class TrainingResult(NamedTuple):
    """A finished training run.

    Attributes:
        card: The model's card, with its `error_mm`.
        mean_pose_error_mm: The error of a constant pose on the same validation takes.
        history: For each check, the samples shown so far and the validation error in millimetres.
    """

    card: ModelCard
    mean_pose_error_mm: float
    history: list[tuple[int, float]]


class CalibrationResult(NamedTuple):
    """Mean joint errors against the recording's own labels, on the part that was kept out of training.

    Attributes:
        old_error_mm: Of the model before.
        new_error_mm: Of the personal model.
    """

    old_error_mm: float
    new_error_mm: float

    @property
    def is_better(self) -> bool:
        """If it is not, the old model is the one that was written."""
        return self.new_error_mm < self.old_error_mm
