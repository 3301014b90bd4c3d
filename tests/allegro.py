"""A bare URDF of the right Allegro hand, from the dimensions and limits in dex-urdf's model. It has no meshes."""

_FINGER = [  # each joint's offset from the last, its axis and its limits
    (None, "0 0 1", -0.47, 0.47),
    ("0 0 0.0164", "0 1 0", -0.196, 1.61),
    ("0 0 0.054", "0 1 0", -0.174, 1.709),
    ("0 0 0.0384", "0 1 0", -0.227, 1.618),
]
_THUMB = [
    (None, "-1 0 0", 0.263, 1.396),
    ("-0.027 0.005 0.0399", "0 0 1", -0.105, 1.163),
    ("0 0 0.0177", "0 1 0", -0.189, 1.644),
    ("0 0 0.0514", "0 1 0", -0.162, 1.719),
]
_DIGITS = [  # the first joint's place and turn, the joints, and the tip's offset
    ("0 0.0435 -0.001542", "-0.08727 0 0", _FINGER, 0.0267),
    ("0 0 0.0007", "0 0 0", _FINGER, 0.0267),
    ("0 -0.0435 -0.001542", "0.08727 0 0", _FINGER, 0.0267),
    ("-0.0182 0.019333 -0.045987", "0 -1.65806 -1.5708", _THUMB, 0.0423),
]


def _link(parent, name, place, turn="0 0 0", hinge=""):
    kind, suffix = ("revolute", "") if hinge else ("fixed", "_fixed")
    joint = f'<joint name="{name.replace("link", "joint")}{suffix}" type="{kind}">'
    ends = f'<parent link="{parent}"/><child link="{name}"/>'
    return f'<link name="{name}"/>{joint}{ends}<origin xyz="{place}" rpy="{turn}"/>{hinge}</joint>'


def write_allegro(folder):
    parts = ['<link name="base_link"/>', _link("base_link", "wrist", "0 0 -0.095")]
    for digit, (place, turn, joints, tip) in enumerate(_DIGITS):
        parent = "base_link"
        for number, (offset, axis, lower, upper) in enumerate(joints, 4 * digit):
            hinge = f'<axis xyz="{axis}"/><limit lower="{lower}" upper="{upper}" effort="10" velocity="3.14"/>'
            parts.append(
                _link(parent, parent := f"link_{number}.0", offset or place, "0 0 0" if offset else turn, hinge)
            )
        parts.append(_link(parent, f"{parent}_tip", f"0 0 {tip}"))
    (folder / "allegro_hand").mkdir()
    (folder / "allegro_hand" / "allegro_hand_right.urdf").write_text(f'<robot name="allegro">{"".join(parts)}</robot>')
    return folder
