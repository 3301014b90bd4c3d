"""What a report needs to stand on its own: its paper, and what each method, measure and setting means."""

PAPER_2015 = 'Makris and Argyros, "Model-based 3D Hand Tracking with on-line Hand Shape Adaptation", BMVC 2015'
PAPER_2020 = (
    'Arimatsu and Mori, "Evaluation of Machine Learning Techniques for Hand Pose Estimation on Handheld Device with '
    'Proximity Sensor", CHI 2020'
)

METHODS = {
    "hmf": "The paper's hierarchical particle filter, on a fixed shape.",
    "sop": "hmf, with the shape optimised in each frame by a particle swarm.",
    "sft": "The paper's full method: sop's shapes are ranked over the last frames, and the best is used.",
    "fit": "handfit's default: a keypoint network and a least-squares fit. It is not in the paper.",
    "resnet": "The paper's direct regression of the joints by a residual network.",
    "hourglass": "The paper's heatmap detection by an hourglass network.",
    "vgg": "The paper's baseline: a plain convolutional network, VGG19.",
    "curl": "A regression of one curl for each finger, as simple controllers give. It is not in the paper.",
    "default": "handfit's default network for a controller. It is not in the paper.",
}

# The heading of each, and its definition.
MEASURES = {
    "Ep_mm": ("Pose error Ep, mm", "The mean distance between the ends of corresponding bones."),
    "Es_mm": ("Shape error Es, mm", "The distance between the 11 shape parameters and the true ones."),
    "Es_change_mm": ("Change of shape, mm", "The mean distance between one frame's 11 parameters and the next's."),
    "Ep_mm_by_frame": ("Pose error Ep, mm", ""),
    "Es_mm_by_frame": ("Shape error Es, mm", ""),
    "joint_error_mm": ("Joint error, mm", "The mean distance of the 20 finger joints from the truth."),
    "tip_error_mm": ("Fingertip error, mm", "The mean distance of the five tips from the truth."),
    "bend_error_deg": ("Bend error, degrees", "The mean error of the bend at each digit's two outer joints."),
    "pck": ("Correct joints", "The fraction of the joints whose error is within a threshold."),
    "frame_pck": ("Correct frames", "The fraction of the samples in which every joint is within a threshold."),
    "digit_error_mm": ("Joint error by digit, mm", "The mean distance of one digit's four joints from the truth."),
    "validation_error_mm": ("Validation error, mm", "The joint error on takes that are kept out of the training."),
    "share_by_frame": ("Sensitivity by frame", "Each earlier frame's fraction of the outputs' sensitivity."),
    "share_by_electrode": ("Sensitivity by electrode", "Each electrode's fraction of the outputs' sensitivity."),
}

SETTINGS = {
    "runs": "Runs of each method",
    "frames": "Frames in a run",
    "folds": "Folds, at most",
    "samples": "Training samples for each of the paper's networks",
    "default_samples": "Training samples for the default network",
    "width": "Width of the networks, against the paper's",
    "subjects": "Simulated subjects",
    "take_samples": "Samples in a take",
    "crowd": "Other simulated hands for the default network",
    "data": "Data set",
    "device": "Device",
    "seed": "Seed of the first fold or run; each later one adds 1",
}
