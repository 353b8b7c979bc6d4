"""Waveforms as text, such as qpsk:sps=4.8,rolloff=0.35, and from GNU Radio's constellations."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from rfsep.errors import RfsepError, check_choice, check_range
from rfsep.waveforms.constellation import CONSTELLATIONS, QAM16, QPSK, Constellation
from rfsep.waveforms.differential import DIFFERENTIAL, Differential
from rfsep.waveforms.ofdm import Ofdm, centred, ofdm
from rfsep.waveforms.single_carrier import SingleCarrier, default_span, single_carrier
from rfsep.waveforms.waveform import Waveform

Value = TypeVar("Value")

WAVEFORMS = {
    waveform.name: waveform
    for waveform in (
        single_carrier("qpsk", QPSK, sps=16),
        ofdm("ofdm", QPSK, fft_size=64, prefix=16, subcarriers=centred(56)),
        single_carrier("qpsk2", QPSK, sps=4),
        single_carrier("qam16", QAM16, sps=16),
    )
}
"""The RF Challenge's, which also give the defaults of a description."""

KINDS = (*CONSTELLATIONS, "ofdm", "custom")
MAX_LENGTH = 1 << 16  # characters
NAMES = {constellation: name for name, constellation in CONSTELLATIONS.items()}


def is_description(text: str) -> bool:
    """Whether it is meant as one, and not as a file's name."""
    return re.split("[:,]", text)[0].strip().lower() in (*WAVEFORMS, *KINDS)


def get_waveform(soi: str | Waveform) -> Waveform:
    """From a name or a description. docs/waveforms.md has the keys."""
    if isinstance(soi, Waveform):
        return soi
    if not isinstance(soi, str):
        raise RfsepError(
            "soi must be a description, such as 'qpsk:sps=4'. For a GNU Radio constellation, "
            "give rfsep.waveform(constellation, differential, samples_per_symbol, excess_bw)"
        )
    if soi in WAVEFORMS:
        return WAVEFORMS[soi]
    check_range("the length of a description", len(soi), 0, MAX_LENGTH)
    kind, _, listed = (part.strip() for part in soi.lower().partition(":"))
    check_choice("soi", kind, dict.fromkeys([*WAVEFORMS, *KINDS]))
    options = _Options(listed)
    waveform = _ofdm(options) if kind == "ofdm" else _single_carrier(kind, options)
    options.check_all_used(kind)
    return waveform


class _Options:
    def __init__(self, listed: str) -> None:
        self._given: dict[str, str] = {}
        self._known: list[str] = []
        for pair in filter(str.strip, listed.split(",")):
            key, equals, value = (part.strip() for part in pair.partition("="))
            if not equals:
                raise RfsepError(
                    f"{pair!r} in the waveform is not KEY=VALUE; write as qpsk:sps=4.8,rolloff=0.35"
                )
            if key in self._given:
                raise RfsepError(f"the waveform gives {key} twice")
            self._given[key] = value

    def get(self, key: str, parse: Callable[[str], Value], default: Value) -> Value:
        self._known.append(key)
        if key not in self._given:
            return default
        try:
            return parse(self._given[key])
        except (ValueError, KeyError) as error:
            raise RfsepError(f"{key} cannot be {self._given[key][:40]!r}") from error

    def check_all_used(self, kind: str) -> None:
        for key in self._given:
            check_choice(f"a key of {kind}", key, self._known)


def _integers(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split("/")))


def _complex_numbers(text: str) -> tuple[complex, ...]:
    return tuple(map(complex, text.split("/")))


def _constellation(points: Sequence[complex]) -> Constellation:
    """At unit power, and one of ours if it is the same."""
    if len(points) not in (2, 4, 8, 16, 32, 64) or len(set(points)) < len(points):
        raise RfsepError("a constellation needs 2, 4, 8, 16, 32 or 64 different points")
    values = np.array(points, complex)
    rms = float(np.sqrt(np.mean(abs(values) ** 2)))
    check_range("the points' RMS", rms, 1e-9, 1e9)
    for known in NAMES:
        if len(known.points) == len(points) and np.allclose(known.points, values / rms, atol=1e-5):
            return known
    # Points that were printed at unit power must come back as they were.
    return Constellation(tuple((values / (1 if abs(rms - 1) < 1e-5 else rms)).round(6).tolist()))


def _single_carrier(kind: str, options: _Options) -> Waveform:
    base = WAVEFORMS.get(kind, WAVEFORMS["qpsk"])
    constellation = CONSTELLATIONS.get(kind, base.constellation)
    if kind == "custom":
        constellation = _constellation(options.get("points", _complex_numbers, ()))
    sps, rolloff = options.get("sps", float, base.duration), options.get("rolloff", float, 0.5)
    waveform = single_carrier("", constellation, sps, rolloff, options.get("span", int, 0))
    switch = {"0": False, "1": True, "false": False, "true": True}
    if not options.get("differential", switch.__getitem__, False):
        return waveform
    usual = DIFFERENTIAL.get(constellation, Differential((), ()))
    code = Differential(
        *(options.get(k, _integers, getattr(usual, k)) for k in ("steps", "labels"))
    )
    if not sorted(code.steps) == sorted(code.labels) == [*range(len(constellation.points))]:
        raise RfsepError(
            "differential=1 is for bpsk and qpsk, unless steps and labels give the code"
        )
    return replace(waveform, differential=code)


def _ofdm(options: _Options) -> Waveform:
    size = options.get("fft", int, 64)
    check_range("fft", size, 16, 2048)
    carriers = options.get("carriers", int, 2 * (size * 7 // 16))
    check_range("carriers", carriers, 2, size - 1)
    constellation = options.get("constellation", CONSTELLATIONS.__getitem__, CONSTELLATIONS["qpsk"])
    prefix = options.get("prefix", int, size // 4)
    return Ofdm(
        constellation, size, prefix, options.get("subcarriers", _integers, centred(carriers))
    )


def describe(waveform: Waveform) -> str:
    """The shortest text that `get_waveform` turns back into it."""
    for name in ("qpsk", "ofdm", "qpsk2", "qam16"):
        if waveform == WAVEFORMS[name]:
            return name
    kind = NAMES.get(waveform.constellation, "custom")
    options: dict[str, Any] = {}
    if isinstance(waveform, Ofdm):
        options = {"fft": waveform.fft_size, "prefix": waveform.prefix}
        if waveform.subcarriers == centred(waveform.carriers):
            options["carriers"] = waveform.carriers
        else:
            options["subcarriers"] = waveform.subcarriers
        kind, options = "ofdm", options | ({} if kind == "qpsk" else {"constellation": kind})
    elif isinstance(waveform, SingleCarrier):
        options = {"sps": waveform.duration, "rolloff": float(waveform.rolloff)}
        if waveform.span != default_span(waveform.rolloff):
            options["span"] = waveform.span
        if kind == "custom":
            options["points"] = waveform.constellation.points
    if code := waveform.differential:
        options["differential"] = 1
        options |= {} if code == DIFFERENTIAL.get(waveform.constellation) else vars(code)
    return f"{kind}:{','.join(f'{key}={_text(value)}' for key, value in options.items())}"


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return "/".join(map(_text, value))
    return str(value).strip("()").removesuffix(".0")


def from_constellation(
    constellation: Any,
    differential: bool = True,
    samples_per_symbol: float = 2,
    excess_bw: float = 0.35,
) -> Waveform:
    """What GNU Radio's Constellation Modulator sends with these parameters, at unit power."""
    if constellation.dimensionality() != 1:
        raise RfsepError("the constellation must have one point to a symbol")
    points = _constellation(constellation.points())
    order = tuple(range(len(points.points)))
    steps = tuple(constellation.pre_diff_code()) if constellation.apply_pre_diff_code() else order
    if sorted(steps) != list(order):
        raise RfsepError("the constellation's symbol map must name each point once")
    if not differential:
        mapped = _constellation([points.points[index] for index in steps])
        return single_carrier("", mapped, samples_per_symbol, excess_bw)
    # The code does the labelling, so the same points in our own order will do. They suit LLRs.
    code = Differential(steps, order)
    for known in NAMES:
        labels, distances = known.nearest(points.values)
        if len(known.points) == len(order) and distances.max() < 1e-4:
            points, code = known, Differential(steps, tuple(labels.tolist()))
    return replace(single_carrier("", points, samples_per_symbol, excess_bw), differential=code)
