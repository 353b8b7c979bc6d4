"""Signals and small models that many tests use."""

import math
from functools import cache
from pathlib import Path

import h5py
import numpy as np
import onnx
from onnx import helper, numpy_helper

from rfsep.arrays import decibels, power
from rfsep.dsp.filters import smoothed
from rfsep.dsp.tones import frequency_modulate
from rfsep.emitters.parts import normalised, white_noise
from rfsep.evaluation.challenge import PUBLISHED
from rfsep.separators import Separation, Separator, open_separator
from rfsep.waveforms import get_waveform

separator_for = cache(open_separator)


def transmission(soi, count, seed=0):
    """`count` samples, and the bits of at least that many."""
    waveform = get_waveform(soi)
    periods = math.ceil(count / waveform.exact_duration)
    bits = np.random.default_rng(seed).integers(2, size=periods * waveform.bits_per_period)
    return waveform.modulate(bits)[:count], bits.astype(np.uint8)


def noise(count, level_db=0, seed=1):
    return white_noise(np.random.default_rng(seed), count) * np.float32(10 ** (level_db / 20))


def wideband_fm(count, level_db, seed=2):
    """It covers the SOI's band, so no filter helps; its envelope is constant, so a network does."""
    message = normalised(smoothed(np.random.default_rng(seed).standard_normal(count), 0.1))
    return frequency_modulate(0.1 * message) * np.float32(10 ** (level_db / 20))


def mse_db(estimate, truth):
    return decibels(power(estimate - truth))


def ber(llr, bits):
    return float(np.mean((llr > 0) != bits[: len(llr)]))


def foreign_model(path, shape=("b", "n", 2), factor=0.5, operator="Mul"):
    """An ONNX file with no metadata, which applies one operator to its input and `factor`."""
    graph = helper.make_graph(
        [helper.make_node(operator, ["x", "factor"], ["y"])],
        "foreign",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(factor, np.float32), "factor")],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9), path
    )
    return path


def challenge_dataset(frames):
    """The challenge's folder, in the current one, with these frames for every interferer."""
    for folder, suffix in (("testset1_frame", "test1_"), ("interferenceset_frame", "")):
        Path("dataset", folder).mkdir(parents=True)
        for _, name in PUBLISHED:
            with h5py.File(f"dataset/{folder}/{name}_{suffix}raw_data.h5", "w") as file:
                file["dataset"], file["sig_type"] = frames, name


class Smoother(Separator):
    """Depends on exactly its context, so any windowing of it must equal one long convolution."""

    context, thread_safe = 80, True

    def separate(self, windows):
        wide = np.pad(windows, ((0, 0), (80, 80)))
        return Separation(wide[:, :-160] + windows + 2 * wide[:, 160:])


class Failing(Separator):
    def separate(self, windows):
        raise RuntimeError("the separator broke")
