"""The pages' state, without a browser."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import random_hand

from handfit import Frame
from handfit.viewer.charts import angle_chart, overview
from handfit.viewer.playback import Playback
from handfit.viewer.review_panel import ReviewPanel
from handfit.viewer.server import Server
from handfit.viewer.timeline import Snapshot, Timeline, next_problem

HANDS = {"right": random_hand(0), "left": random_hand(1, "left")}
EVENTS = st.one_of(
    st.tuples(st.just("arrive"), st.lists(st.sampled_from([(), ("right",), ("left", "right")]), max_size=9)),
    st.tuples(st.just("tick"), st.floats(0, 0.3)),
    st.tuples(st.just("slide"), st.integers(-5, 150)),
    st.tuples(st.just("move"), st.integers(0, 3)),
    st.tuples(st.sampled_from(["play", "pause", "finish"]), st.none()),
)


@pytest.fixture(scope="module")
def server():
    yield (server := Server("test", "127.0.0.1", 18785))
    server.stop()


@settings(max_examples=80)
@given(st.sampled_from([None, 5]), st.lists(EVENTS, max_size=30))
def test_any_order_of_events_shows_a_frame_that_is_kept(server, limit, events):
    line, playback = Timeline(limit), Playback(limit is not None, limit)
    panel = ReviewPanel(server, line, playback)
    for kind, value in events:
        before, was_playing = playback.cursor, playback.is_playing
        match kind:
            case "arrive" if not playback.is_finished:
                for sides in value:
                    frame = Frame(3 * playback.end, playback.end / 30, tuple(HANDS[side] for side in sides))
                    line.append(Snapshot(frame, [], ""))
                    playback.arrive(frame.time_s)
            case "tick":
                playback.tick(value)
                assert was_playing or playback.cursor == before
                assert not (was_playing and limit and playback.end) or playback.cursor == playback.end - 1
            case "slide" if playback.end:
                panel._on_slide(value)
                assert abs(3 * playback.cursor - np.clip(value, 3 * playback.start, 3 * playback.end - 3)) < 3
                assert not playback.is_playing
            case "move" if playback.end:
                panel._on_move(panel._moves.options[value])
                assert (playback.cursor - before) * (1 if value > 1 else -1) >= 0
            case "play" | "pause":
                playback.is_playing = kind == "play"
            case "finish":
                playback.is_finished = True
        if playback.end:
            assert playback.start <= playback.cursor < playback.end
            assert line[playback.cursor].frame.index == 3 * playback.cursor
            panel.draw()
    server.gui.reset()


def test_a_recording_plays_by_its_times_skips_a_long_pause_and_starts_again():
    playback, cursors = Playback(False), []
    for time_s in (7, 7.1, 7.2, 500, 500.1):
        playback.arrive(time_s)
    playback.is_finished = True
    for seconds in (0.05, 0.1, 0.1, 0.9, 0.1, 0.1, 0.1):
        playback.tick(seconds)
        cursors.append(playback.cursor)
    assert cursors == [0, 1, 2, 2, 3, 4, 0]


def test_problems_are_found_in_both_directions():
    confidences = np.array([np.nan, 0.9, 0.9, 0.2, 0.2, np.nan, 0.9])
    assert [next_problem(confidences, at, 1) for at in (0, 3, 5)] == [3, 5, None]
    assert [next_problem(confidences, at, -1) for at in (6, 4, 3, 0)] == [5, 3, 0, None]


def test_one_lost_frame_shows_in_a_long_recording_and_a_gap_breaks_the_line():
    confidences = np.where(np.arange(36_000) == 18_001, np.nan, 0.9)
    assert re.findall(r'class="lost" x="(\d+)" width="1"', overview("right", confidences, 0)) == ["150"]
    degrees = np.array([np.nan, 1, 2, np.nan, 3, 4])
    assert angle_chart(np.arange(6.0), degrees, degrees, 0).count("<polyline") == 2
