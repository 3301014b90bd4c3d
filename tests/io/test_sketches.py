"""Lines as sketches print them, on a pseudo-terminal, over UDP and in a saved log. The signals are simulated."""

import json
import os
import socket
import struct
import threading
import tty
from binascii import crc_hqx
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import wait_until

import handfit
from handfit import Controller, HandfitError
from handfit.io.devices.serial_protocol import Decoder, binary_frame
from handfit.io.opening import open_signals
from handfit.io.streaming.opengloves import Glove, alpha_line, pipe_message
from handfit.pipeline.record import Recorder

INPUTS = [
    {"name": "Trigger", "full": 1000},
    {"name": "a", "rest": 1, "full": 0},
    {"name": "stick_x", "rest": 512, "full": 1024},
]


def changed(controller, **fields):
    return Controller(**controller.model_dump() | fields)


@pytest.fixture(scope="module")
def cylinder(cylinder):
    return changed(cylinder, converter=cylinder.converter.model_dump() | {"rate_hz": 60})


def joined(numbers, separator=","):
    return separator.join(f"{number:.0f}" for number in numbers)


def named(names, numbers, form="{}:{:.0f}", separator=","):
    return separator.join(form.format(*pair) for pair in zip(names, numbers, strict=True))


def millis(number):
    return 3_600_000 + round(1000 * number / 60)


def monitor(number):
    return f"23:59:{10 + number / 60:06.3f} -> "


# From a sample's number, the channels' names and their counts. The flag says that the line has a clock.
FORMS = {
    "plain": (lambda n, names, counts: joined(counts), False),
    "plotter": (lambda n, names, counts: named(names, counts, separator="\t"), False),
    "other names": (
        lambda n, names, counts: named([f"Pad {i}" for i in range(len(names))], counts, "{}: {:.0f}"),
        False,
    ),
    "shuffled": (lambda n, names, counts: named(names[::-1], counts[::-1], "{} = {:.0f}", "; ").upper(), False),
    "numbered": (lambda n, names, counts: named(range(len(names)), counts, separator=" "), False),
    "tuple": (lambda n, names, counts: str(tuple(map(int, counts))), False),
    "list": (lambda n, names, counts: str([*map(int, counts)]), False),
    "counter": (lambda n, names, counts: f"{n},{joined(counts)}", False),
    "json": (lambda n, names, counts: json.dumps({"t": millis(n)} | dict(zip(names, counts, strict=True))), True),
    "millis": (lambda n, names, counts: f"{millis(n)} {joined(counts, ' ')}", True),
    "millis and a colon": (lambda n, names, counts: f"{millis(n)}: {joined(counts)}", True),
    "micros": (lambda n, names, counts: f"{4_000_000_000 + round(1e6 * n / 60)},{joined(counts)},", True),
    "seconds and a tuple": (lambda n, names, counts: f"{n / 60:.3f} {tuple(map(int, counts))}", True),
    "monitor": (lambda n, names, counts: monitor(n) + joined(counts), True),
    "monitor and millis": (lambda n, names, counts: f"{monitor(0)}ms:{millis(n)},{named(names, counts)}", True),
}


def printed(form, names, counts):
    lines = (FORMS[form][0](number, names, row.tolist()) for number, row in enumerate(counts))
    return b"\xff\xfe rst:0x1 (POWERON_RESET)\r\nMPR121 found!\r\n" + "\r\n".join([*lines, ""]).encode()


def random_counts(controller, count=40, seed=0):
    return np.random.default_rng(seed).integers(500, 900, (count, len(controller.channels))).astype(float)


@pytest.mark.parametrize("form", FORMS)
@given(chunk=st.integers(1, 300), has_inputs=st.booleans(), seed=st.integers(0, 99))
def test_every_form_gives_every_sample_and_its_time(cylinder, form, chunk, has_inputs, seed):
    controller = changed(cylinder, inputs=INPUTS * has_inputs)
    counts, decoder = random_counts(controller, 20, seed), Decoder(controller)
    stream = printed(form, controller.channels, counts)
    samples = [each for start in range(0, len(stream), chunk) for each in decoder.feed(stream[start : start + chunk])]
    assert np.array_equal([each.counts for each in samples], counts)
    steps = [each.device_seconds for each in samples[1:]]
    assert steps == (pytest.approx([1 / 60] * 19, abs=0.001) if FORMS[form][1] else [None] * 19)
    assert decoder.damaged == 2


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_log_reads_as_the_table_does(cylinder, tmp_path, form):
    counts = random_counts(cylinder)
    (log := tmp_path / "monitor.log").write_bytes(printed(form, cylinder.names, counts).strip())
    times, read = zip(*(source := open_signals(str(log), cylinder)), strict=True)
    assert np.array_equal(read, counts)
    assert np.subtract(times, times[0]) == pytest.approx(np.arange(40) / 60, abs=0.001)
    assert any("has no times" in remark for remark in source.remarks) != FORMS[form][1]


def test_a_log_is_not_read_past_its_faults_in_silence(cylinder, tmp_path):
    counts, log = random_counts(cylinder), tmp_path / "monitor.txt"
    log.write_bytes(printed("plain", cylinder.names, counts).replace(joined(counts[9]).encode(), b"I2C error")[:-3])
    source = open_signals(str(log), cylinder)
    assert np.array_equal([row for _, row in source], np.delete(counts, [9, 39], 0))
    assert "I2C error" in " ".join(source.remarks)
    log.write_text("left hand\nthumb up\n")
    with pytest.raises(HandfitError, match=r"not samples of 12 channels, such as 'thumb up'"):
        open_signals(str(log), cylinder)
    log.write_text(
        "\n".join([",".join(["t", *cylinder.names[::-1]]), *(f"{n},{joined(counts[n])}" for n in range(40))])
    )
    with pytest.raises(HandfitError, match="no column named time_s"):
        open_signals(str(log), cylinder)


def test_a_table_is_not_taken_for_a_log(cylinder, tmp_path):
    counts, table = random_counts(cylinder), tmp_path / "signals.csv"
    rows = (f"{number / 60},{joined(row[::-1])}," for number, row in enumerate(counts))
    text = "\n".join([",".join(["time_s", *cylinder.names[::-1], "note: left"]), *rows, ""])
    table.write_text(text)
    assert np.array_equal([row for _, row in open_signals(str(table), cylinder)], counts)
    table.write_text(text, encoding="utf-16")
    with pytest.raises(HandfitError, match="not UTF-8"):
        open_signals(str(table), cylinder)


@pytest.mark.parametrize(("form", "width", "said"), [("plain", 13, 13), ("plain", 15, 15), ("millis", 11, 11)])
def test_lines_of_the_wrong_width_are_shown(cylinder, form, width, said):
    controller = changed(cylinder, converter=cylinder.converter.model_dump() | {"bits": 24})
    counts = np.random.default_rng(0).integers(500, 900, (130, width))
    with pytest.raises(HandfitError, match=rf"sends {said} channels.*as in '\d+[, ]\d+.*12 electrodes"):
        Decoder(controller).feed(printed(form, [], counts))


def test_a_line_with_a_damaged_name_is_not_read_by_its_order(cylinder):
    counts = random_counts(cylinder)
    lines = printed("shuffled", cylinder.names, counts).split(b"\n")
    lines[12] = b"X" + lines[12]
    assert np.array_equal([each.counts for each in Decoder(cylinder).feed(b"\n".join(lines))], np.delete(counts, 10, 0))


def test_a_frame_of_32_bit_counts_as_the_docs_lay_it_out(cylinder):
    counts = [0, 70_000, 2**32 - 1, *range(9)]
    body = struct.pack("<2sBBI12I", b"\xa5\xc3", 12, 7, 500_000, *counts)
    frame = body + struct.pack("<H", crc_hqx(body, 0xFFFF))
    assert [each.counts.tolist() for each in Decoder(cylinder).feed(frame)] == [counts]
    assert binary_frame(np.array(counts, float), 7, 0.5) == frame


@contextmanager
def reading(source):
    taken = []
    reader = threading.Thread(target=lambda: taken.extend(source))
    reader.start()
    try:
        wait_until(lambda: source.status == "the port is silent")
        yield taken
    finally:
        source.stop()
        reader.join()


def test_a_port_shows_a_line_that_it_cannot_read(cylinder):
    device, port = os.openpty()
    tty.setraw(port)
    with reading(source := open_signals(f"serial:{os.ttyname(port)}", cylinder)) as taken:
        os.write(device, b"Touched \x1b[2Jpad three\r\n")
        wait_until(lambda: r"'Touched \x1b[2Jpad three'" in source.status)
        os.write(device, printed("millis", cylinder.names, random_counts(cylinder)))
        wait_until(lambda: len(taken) == 40)
    assert np.array_equal([counts for _, counts in taken], random_counts(cylinder))
    assert np.diff([time_s for time_s, _ in taken]) == pytest.approx(1 / 60, abs=0.001)


def free_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.mark.parametrize("as_text", [True, False])
def test_udp_keeps_to_one_address_and_one_sender_and_drops_late_datagrams(cylinder, as_text):
    counts, place = random_counts(cylinder), ("127.0.0.1", free_port())

    def datagram(number):
        text = FORMS["millis"][0](number, [], counts[number]).encode()
        return text if as_text else binary_frame(counts[number], number, number / 60)

    source = open_signals(f"udp://127.0.0.1:{place[1]}", cylinder)
    board, other, neighbor = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(3))
    with reading(source) as taken, board, other, neighbor:
        neighbor.bind(("127.0.0.2", place[1]))  # which fails if the source listens on every address
        for number in [*range(20), 21, 20, *range(22, 30)]:
            board.sendto(datagram(number), place)
        other.sendto(datagram(35), place)
        board.sendto(datagram(30), place)
        wait_until(lambda: len(taken) == 30)
    kept = np.delete(np.arange(31), 20)
    assert np.array_equal([row for _, row in taken], counts[kept])
    assert np.diff([time_s for time_s, _ in taken]) == pytest.approx(np.diff(kept) / 60, abs=0.001)
    assert source.counts["from another sender"] == 1


def test_a_udp_address_that_cannot_be_used_is_named(cylinder):
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        for address in ("udp://127.0.0.1", f"udp://127.0.0.1:{taken.getsockname()[1]}"):
            with pytest.raises(HandfitError, match="Cannot listen on udp://"):
                open_signals(address, cylinder)


@pytest.fixture(scope="module")
def pressed(controller, take, tmp_path_factory):
    """A log in which the trigger is pulled, A is pressed in every other sample, and the stick is half to the left."""
    controller, numbers = changed(controller, inputs=INPUTS), np.arange(60)
    counts = np.c_[take.counts[:60], 20 * numbers, numbers % 2, np.full(60, 256)]
    (log := tmp_path_factory.mktemp("pressed") / "monitor.txt").write_bytes(printed("millis", [], counts))
    return controller, log, {"trigger": np.minimum(numbers / 50, 1), "a": 1 - numbers % 2, "stick_x": np.full(60, -0.5)}


def test_inputs_reach_the_arrays_and_the_table_and_leave_the_poses_alone(pressed, take, tmp_path):
    controller, log, expected = pressed
    Recorder(open_signals(str(log), controller), tmp_path / "take").run()
    handfit.write_outputs(handfit.track(tmp_path / "take/signals.csv", smooth=True), tmp_path / "poses.csv")
    handfit.load_poses(tmp_path / "poses.csv").save(tmp_path / "again.csv")
    poses = handfit.track(log, controller=controller).collect()
    for name, values in expected.items():
        assert poses.hand.inputs[name] == pytest.approx(values)
        assert [frame.hands[0].inputs[name] for frame in poses.frames()] == pytest.approx(values)
        for table in (pd.read_csv(tmp_path / "again.csv"), poses.to_dataframe()):
            assert table[f"input_{name}"].to_numpy() == pytest.approx(values)
    assert np.array_equal(
        poses.hand.joints, handfit.track(zip(poses.time_s, take.counts, strict=False)).collect().hand.joints
    )


def test_two_controllers_may_have_different_inputs(pressed, take, tmp_path):
    controller, log, expected = pressed
    Recorder(open_signals(str(log), controller), tmp_path / "take").run()
    right = [(millis(number) / 1000, counts) for number, counts in enumerate(take.counts[:60])]
    frames = list(handfit.track(tmp_path / "take/signals.csv", right, hand="both"))
    assert [frame.hands[0].inputs["a"] for frame in frames] == pytest.approx(expected["a"])
    assert (frames[-1].hands[1].inputs, frames[-1].counts.shape) == ({}, (2, 62))


def test_inputs_reach_the_receivers(pressed):
    controller, log, _ = pressed
    frame = list(handfit.track(log, controller=controller))[40]
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(20)
        with handfit.Sender(f"udp://127.0.0.1:{receiver.getsockname()[1]}") as sender:
            sender.send(frame)
            assert json.loads(receiver.recv(65536))["hands"][0]["inputs"] == {"trigger": 0.8, "a": 1, "stick_x": -0.5}
    line = alpha_line(reading := Glove(1, False).reading(frame.hands[0]), 1000)
    assert line.startswith(b"F250G500P800A")
    assert line.endswith(b"IJ\n")
    sent = struct.unpack_from("<2f8?f", pipe_message(reading), 100)
    assert sent == (-0.5, 0, False, True, True, *[False] * 5, pytest.approx(0.8))
