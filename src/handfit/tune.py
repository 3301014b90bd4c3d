from types import SimpleNamespace

from handfit.depth.terms import Tuning

T = SimpleNamespace(
    terms=Tuning(),
    target_k=2.0,
    target_floor=0.001,
    prior=0.5,
    motion_sd=12.0,
    steps1=3,
    steps2=3,
    ik=4,
    frame_w=0.3,
    novelty=0.5,
    keyframes=40,
    kf_target=1.0,
    agree=2.0,
    thin=3,
    every=3,
    vel=0.6,
    qpow=4.0,
    kf_conf=0.5, bold=-0.3, boldsd=0.6, palm=1.0, digit=1.0, sd=0.02, size_sd=0.04, par_sd=0.05, prop=0.3,
)
