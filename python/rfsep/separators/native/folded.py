"""A folded network's weights, as the tape that the kernel runs."""

from typing import Any

from rfsep.arrays import Array, Floats
from rfsep.separators.equaliser import SEGMENT
from rfsep.separators.native.linear import has_kernels, linear_stage
from rfsep.separators.native.tape import Layer, listed, stacked, summed, tape
from rfsep.waveforms import Waveform

# PyTorch's modules take these from here, since inference must not import them.
LEVELS = 4  # features of the residual, beside its views
SUMMARY_SPAN = 640  # samples
LLR_UNIT = 4.0  # so that outputs near 1 are enough


class _Module:
    """The weights under one name. A kernel trusts their sizes, so wrong ones raise here."""

    def __init__(self, weights: dict[str, Array], name: str, channels: int) -> None:
        self._weights, self._name, self._channels = weights, name, channels

    def __truediv__(self, child: str | int) -> "_Module":
        return _Module(self._weights, f"{self._name}.{child}", self._channels)

    def layer(self, inputs: int = 0, outputs: int = 0, taps: int = 1) -> Layer:
        """Sizes are the number of channels, unless given."""
        inputs, outputs = inputs or self._channels, outputs or self._channels
        weights, biases = (self._weights[f"{self._name}.{part}"] for part in ("weight", "bias"))
        return Layer(weights.reshape(outputs, inputs, taps).swapaxes(1, 2), biases.reshape(outputs))

    def gated(self, dilation: int) -> Floats:
        inward = ((self / part).layer(taps=3).taped(dilation) for part in ("value", "gate"))
        return tape(*inward, (self / "output").layer().taped())

    def summary(self, factor: int) -> Floats:
        layers = self / "layers"
        output = (layers / 2).layer().taped()
        return tape(factor, (layers / 0).gated(1), (layers / 1).gated(2), output)


def folded_tape(
    weights: dict[str, Array], options: dict[str, Any], waveform: Waveform, segment: int
) -> Floats:
    """As `FoldedNetwork` lays them out."""
    fold, channels, passes = (options[key] for key in ("fold", "channels", "passes"))
    is_whole = waveform.period % fold == 0 if waveform.carriers > 1 else waveform.period == fold
    is_whole &= not (SUMMARY_SPAN % fold or segment % SEGMENT or segment % waveform.period)
    if not (
        is_whole
        and fold >= 4
        and passes >= 1
        and options["layers"] <= 6 * passes
        and has_kernels(waveform)
    ):
        raise ValueError("they have no such network")
    parts = [linear_stage(waveform, segment), tape(passes, fold, channels)]
    for index in range(passes):
        module = _Module(weights, f"passes.{index}", channels)
        depth = len(range(index, options["layers"], passes))
        layers = [(module / "body" / layer).gated(2**layer) for layer in range(depth)]
        has_summary = index == 0 and passes > 1
        summaries = [(module / "body" / depth).summary(SUMMARY_SPAN // fold)] if has_summary else []
        body = tape(listed(layers), listed(summaries))
        if waveform.carriers == 1:
            stem, head = (
                (module / "stem").layer(4 * fold + LEVELS + 4),
                (module / "head").layer(0, 4),
            )
            parts += [stem.taped(), body, head.taped()]
        else:
            samples = index < options["sample_passes"]
            parts += [
                _multicarrier(module, body, fold, waveform.bits_per_period, samples, not index)
            ]
    return tape(*parts)


def _multicarrier(
    module: _Module, body: Floats, fold: int, bits: int, samples: bool, first: bool
) -> Floats:
    """Layers that share their inputs, or their outputs, become one."""
    subtracts = samples or not first
    confidence = [(module / "confidence").layer(bits).taped()] if samples or first else []
    stem = [(module / "levels").layer(LEVELS)]
    head = [(module / "weights").layer(0, 2).scaled(LLR_UNIT, LLR_UNIT)]
    read_out = [(module / name).layer(0, bits) for name in ("keep", "add")]
    if samples:
        stem.append((module / "stem").layer(4 * fold))
        head.append((module / "head").layer(0, 2 * fold).scaled(LLR_UNIT, 1))
    if subtracts:
        read_out.append((module / "feed_back").layer(0, bits).scaled(LLR_UNIT, 1))
    ends = stacked(head).taped(), stacked(read_out).taped()
    return tape(subtracts, listed(confidence), summed(stem).taped(), body, *ends)
