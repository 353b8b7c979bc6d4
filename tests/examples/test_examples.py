"""Every example is compiled against the installed blocks, and run if it needs no hardware."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from gnuradio import rfsep

from graphs import run_block
from rfsep.cli.grc import shared_folder
from rfsep.emitters.radio import Radio
from signals import wideband_fm

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"

# Runs a Qt example through its own main(), until a condition on its top block `tb` holds.
DRIVER = """
import os
from PyQt5 import Qt
import {name} as example
options = example.argument_parser().parse_args() if hasattr(example, "argument_parser") else None

class Watched(example.{name}):
    def show(tb):
        def look():
            if {until}:
                print("\\nRESULT", {report}, flush=True)
                tb.close()
                Qt.QApplication.quit()
        tb.watch = Qt.QTimer(timeout=look)
        tb.watch.start(100)

example.main(Watched, options)
"""


def grcc(source, folder):
    environment = os.environ | {
        "GRC_BLOCKS_PATH": str(shared_folder() / "grc/blocks"),
        "HOME": str(folder),
    }
    command = [sys.executable, shutil.which("grcc"), "-o", folder, *source]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=100)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    done = grcc(sorted(EXAMPLES.glob("*.grc")), folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder


def python(folder, *arguments, **environment):
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen", "HOME": str(folder)} | environment
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_window(folder, name, until, report, *arguments, **environment):
    program = DRIVER.format(name=name, until=until, report=report)
    printed = python(folder, "-c", program, *arguments, **environment)
    return ast.literal_eval(printed.split("RESULT ")[1].splitlines()[0])


@pytest.fixture(scope="module")
def capture(compiled):
    (sent,) = run_block(rfsep.soi_source(data="prbs", length=2_001_000))
    radio = Radio(start=9.5, phase=2, cfo=0.003, clock_error=1e-5, gain=0.01, noise_db=-20, bits=8)
    radio.receive(sent.data, wideband_fm(2_000_000, 15), np.random.default_rng(0)).tofile(
        path := compiled / "capture.cf32"
    )
    return path


def test_all_compile_to_valid_python(compiled):
    for example in EXAMPLES.glob("*.grc"):
        assert "rfsep." in ast.unparse(ast.parse((compiled / f"{example.stem}.py").read_text()))


def test_demo(compiled):
    report = "[tb.ber_none.ber(), tb.ber_lmmse.ber(), tb.ber_auto.ber(), tb.recent]"
    matched, linear, auto, label = run_window(
        compiled, "demo", "tb.ber_auto.bits() > 100_000", report
    )
    assert 20 * auto < min(matched, linear)
    assert "LMMSE" in label


def test_the_demo_follows_a_change_of_interferer(compiled):
    change = "(tb.emitter[0] == 'nr' or tb.set_emitter(('nr', 86)))"
    until = f"tb.ber_auto.bits() and {change} and 'OFDM with' in tb.auto.interferer()"
    assert "QPSK" in run_window(compiled, "demo", until, "repr(tb.auto.interferer())")


def test_a_link_of_stock_blocks_is_recovered(compiled):
    printed = python(compiled, "stock_link.py")
    (before, _), (after, bits) = re.findall(r"\((\d+) in (\d+) bits", printed)
    assert int(bits) > 399_000
    assert int(after) < int(before) / 30


def test_a_stock_demodulator_works_after_the_canceller(compiled):
    without, cancelled = python(compiled, "cancel_gmsk.py").splitlines()[-2:]
    errors, bits = map(int, re.findall(r"\((\d+) in (\d+) bits", cancelled)[0])
    assert "unlocked" in without
    assert bits > 55_000
    assert errors < 0.01 * bits


def test_compare(compiled):
    printed = python(compiled, "compare.py", "--frames=4", "--device=cpu")
    mse_db = {
        name: float(value)
        for name, value in re.findall(r"(\w+) BER.* in 20480 bits.* MSE (\S+) dB", printed)
    }
    assert list(mse_db) == ["lmmse", "unet", "wavenet", "general"]
    assert mse_db["general"] < mse_db["lmmse"] - 5


def test_stock_fec_corrects_what_is_left(compiled):
    (raw, _), (decoded, bits) = re.findall(
        r"\((\d+) in (\d+) bits", python(compiled, "coded_link.py")
    )
    assert int(bits) > 190_000
    assert int(raw) > 100
    assert int(decoded) < int(raw) / 50


REPORT = "[tb.ber.ber(), tb.ber.bits(), tb.receiver.cfo()]"


def test_file_receiver(compiled, capture):
    ber, _, cfo = run_window(compiled, "file_receiver", "tb.ber.bits() > 240_000", REPORT)
    assert ber < 5e-3
    assert cfo == pytest.approx(0.003, abs=1e-5)


def test_the_first_releases_flowgraphs_still_compile_and_run(tmp_path, capture):
    shutil.unpack_archive(HERE.parent / "released/examples.tar.xz", tmp_path)
    done = grcc(sources := sorted(tmp_path.glob("*.grc")), tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [source.with_suffix(".py").exists() for source in sources] == [True] * 8
    (tmp_path / capture.name).symlink_to(capture)
    assert run_window(tmp_path, "file_receiver", "tb.ber.bits() > 50_000", "tb.ber.ber()") < 5e-3
    enough, ratio = "tb.ber_general.bits() > 50_000", "tb.ber_general.ber() / tb.ber_none.ber()"
    assert run_window(tmp_path, "demo", enough, ratio) < 0.1
    assert python(tmp_path, "compare.py", "--frames=1").count("in 5120 bits") == 4
    (raw, _), (decoded, _) = re.findall(r"\((\d+) in (\d+) bits", python(tmp_path, "coded_link.py"))
    assert int(decoded) < int(raw) / 50


def test_soapy_receiver_through_overflows(compiled, capture):
    (plugins := compiled / "plugins").mkdir()
    subprocess.run(
        [
            "g++",
            "-shared",
            "-fPIC",
            HERE / "file_driver.cc",
            "-lSoapySDR",
            "-o",
            plugins / "libfile.so",
        ],
        check=True,
    )
    # Only this driver can be found, so nothing goes looking for a radio.
    soapy = {
        "SOAPY_SDR_ROOT": str(plugins),
        "SOAPY_SDR_PLUGIN_PATH": str(plugins),
        "RFSEP_TEST_CAPTURE": str(capture),
    }
    until = "tb.ber.bits() + tb.ber.bits_lost() > 225_000"
    ber, bits, _ = run_window(
        compiled, "soapy_receiver", until, REPORT, "--driver=rfsepfile", "--samp-rate=500k", **soapy
    )
    assert bits > 200_000
    assert ber < 0.01


def variant(folder, example, change):
    graph = yaml.safe_load((EXAMPLES / f"{example}.grc").read_text())
    change({block["name"]: block for block in graph["blocks"]})
    (path := folder / f"{example}.grc").write_text(yaml.safe_dump(graph))
    return grcc([path], folder)


def test_the_transmitter_never_clips(tmp_path):
    def to_memory(blocks):
        blocks["radio"] |= {"id": "blocks_vector_sink_x", "parameters": {"type": "complex"}}
        blocks["sinr_db"]["parameters"]["value"] = "-30"

    assert variant(tmp_path, "usrp_transmitter", to_memory).returncode == 0
    program = """
import time, usrp_transmitter as example
application = example.Qt.QApplication([])
tb = example.usrp_transmitter(recording="gen:pulses:3")
tb.start()
while tb.radio.nitems_read(0) < 5e5:
    time.sleep(0.001)
tb.stop()
tb.wait()
print(max(map(abs, tb.radio.data())))"""
    assert 0.2 < float(python(tmp_path, "-c", program).split()[-1]) < 0.7


@pytest.mark.parametrize(
    ("block", "key", "value"),
    [
        ("method_general", "window", "0"),
        ("interference", "shift", "2"),
        ("ber_unet", "interval", "0"),
    ],
)
def test_a_wrong_value_is_caught_before_running(tmp_path, block, key, value):
    done = variant(
        tmp_path, "compare", lambda blocks: blocks[block]["parameters"].update({key: value})
    )
    assert done.returncode != 0
    assert "Assertion" in done.stdout + done.stderr


def test_a_path_with_quotes_and_accents_stays_text(tmp_path):
    wideband_fm(50_000, 0).tofile(path := tmp_path / 'l\'été "1" \\n.cf32')
    assert (
        variant(
            tmp_path,
            "compare",
            lambda blocks: blocks["interference"]["parameters"].update(path=str(path)),
        ).returncode
        == 0
    )
    assert "general BER" in python(tmp_path, "compare.py", "--frames=1")


def on_the_slider(folder, block_id, **parameters):
    """The demo, compiled with these parameters of each such block; sinr_db is a slider there."""

    def change(blocks):
        for block in blocks.values():
            if block["id"] == block_id:
                block.setdefault("parameters", {}).update(parameters)

    return variant(folder, "demo", change)


def test_a_slider_is_followed_or_refused(tmp_path):
    on_the_slider(
        tmp_path, "rfsep_interference_source", shift="sinr_db / 99", variant="int(-sinr_db)"
    )
    setter = (tmp_path / "demo.py").read_text().split("def set_sinr_db")[1]
    assert ".set_shift(" in setter
    assert ".set_source(" in setter
    done = on_the_slider(tmp_path, "rfsep_separator", window="10240 - 16 * int(sinr_db)")
    assert done.returncode != 0
    assert "Window cannot change while running" in done.stdout + done.stderr


def test_a_method_variable_may_ask_for_the_model_file(tmp_path):
    def change(blocks):
        blocks["method_general"]["parameters"] |= {"method": "'fi' + 'le'", "model": "missing.onnx"}

    variant(tmp_path, "compare", change)
    done = subprocess.run(
        [sys.executable, "compare.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "'missing.onnx' is neither" in done.stderr
