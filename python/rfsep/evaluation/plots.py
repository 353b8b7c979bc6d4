"""The figures of the report and the demo. No window is opened, and pyplot's state is untouched."""

import io
from collections.abc import Callable, Iterable
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import image, ticker
from matplotlib.figure import Figure

from rfsep.arrays import Array, Samples, power
from rfsep.dsp.filters import spectral_density
from rfsep.evaluation.snapshot import Snapshot
from rfsep.evaluation.summary import Summary
from rfsep.evaluation.tables import labels, power_of_ten

# Okabe and Ito's colours, which survive colour blindness; the markers survive printing.
COLOURS = ("#666666", "#E69F00", "#0072B2", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
MARKERS = "xsoD^vP"
STYLE: Any = {
    "font.size": 9.5,
    "text.parse_math": False,  # names are users' text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "rfsep",
}


def render(draw: Callable[[Any], Figure], subject: object, format: str) -> bytes:
    with mpl.rc_context(STYLE):
        file = io.BytesIO()
        draw(subject).savefig(file, format=format, dpi=130)
        return file.getvalue()


def stacked_png(pictures: Iterable[bytes]) -> bytes:
    """Pictures of one width, each below the last."""
    rows = [image.imread(io.BytesIO(picture)) for picture in pictures]
    image.imsave(file := io.BytesIO(), np.vstack(rows), format="png")
    return file.getvalue()


def _style(index: int) -> dict[str, Any]:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "markersize": 4.5,
    }


def _titles(names: Iterable[str]) -> list[str]:
    return [*labels(names).values()]


def _units(rate: float | None) -> tuple[tuple[float, str], tuple[float, str]]:
    """What a cycle a sample comes to and in which unit, and the same for a sample."""
    if not rate:
        return (1, "cycles a sample"), (1e-3, "thousands of samples")
    return (rate / 1e6, "MHz") if rate >= 4e6 else (rate / 1e3, "kHz"), (1e3 / rate, "ms")


def _plain_ticks(axis: Any, text: Callable[[float], str], steps: tuple[int, ...]) -> None:
    # The stock labels of a log axis are mathtext, which is turned off.
    axis.set_major_locator(ticker.LogLocator(subs=steps))
    axis.set_major_formatter(lambda value, _: text(value))
    axis.set_minor_formatter(ticker.NullFormatter())


def curves(summary: Summary) -> Figure:
    has_bits = summary.points[0].ber is not None
    figure = Figure((10, 4.2))
    axes = figure.subplots(1, 1 + has_bits, squeeze=False)[0]
    figure.subplots_adjust(0.08, 0.12, 0.98, 0.9 - 0.05 * (len(summary.methods) // 5), wspace=0.2)
    lines = []
    for index, method in enumerate(summary.methods):
        curve, style = summary.curve(method.method), _style(index)
        sinrs = np.array([point.sinr_db for point in curve])
        lines += axes[-1].plot(sinrs, [max(point.mse_db, -50) for point in curve], **style)
        if has_bits:
            ber, low, high = np.array([(p.ber, p.ber_low, p.ber_high) for p in curve], float).T
            seen, floor = ber > 0, 0.3 / max(point.bits for point in curve)
            axes[0].semilogy(sinrs, np.where(seen, ber, np.nan), **style)
            band = np.maximum(low, floor), high
            axes[0].fill_between(sinrs, *band, seen, color=style["color"], alpha=0.15, lw=0)
            axes[0].plot(sinrs[~seen], high[~seen], "v", color=style["color"], fillstyle="none")
    if has_bits:
        axes[0].set(ylabel="bit error rate", ylim=(min(axes[0].get_ylim()[0], 1e-3), 1))
        _plain_ticks(axes[0].yaxis, power_of_ten, (1,))
    axes[-1].set_ylabel("mean squared error (dB)")
    for one in axes:
        one.set_xlabel("SINR (dB)")
        one.grid()
    figure.legend(lines, _titles(summary.names), loc="upper center", ncols=4)
    return figure


def quality_against_speed(summary: Summary) -> Figure:
    has_bits = summary.points[0].ber is not None
    figure = Figure((10, 3))
    axes = figure.subplots()
    figure.subplots_adjust(0.08, 0.17, 0.7, 0.96)
    for index, method in enumerate(summary.methods):
        style = _style(index) | {"markersize": 8, "linestyle": ""}
        score = method.scores.log_ber if has_bits else method.scores.mse_db
        axes.semilogx([method.megasamples_per_second], [score], **style)
    axes.legend(axes.lines, _titles(summary.names), loc="center left", bbox_to_anchor=(1, 0.5))
    axes.set(xlabel="speed (MS/s)", ylabel="log-BER" if has_bits else "MSE score (dB)")
    _plain_ticks(axes.xaxis, "{:g}".format, (1, 2, 5))
    axes.margins(0.15)
    axes.grid()
    return figure


def _spectrogram(samples: Samples, bins: int = 256) -> Array:
    frames = np.lib.stride_tricks.sliding_window_view(samples, bins)[:: bins // 2]
    window = np.blackman(bins) / np.linalg.norm(np.blackman(bins))
    return np.asarray(abs(np.fft.fftshift(np.fft.fft(frames * window), 1)) ** 2 + 1e-12)


def before_and_after(snapshot: Snapshot) -> Figure:
    """A column for the mixture and for each method: spectrum, spectrogram and constellation."""
    signals, waveform = snapshot.signals, snapshot.waveform
    figure = Figure((max(2.5 * len(signals), 7), 7.2 if waveform else 5))
    grid = figure.subplots(3 if waveform else 2, len(signals), squeeze=False)
    figure.subplots_adjust(0.75 / figure.get_figwidth(), 0.07, 0.98, 0.95, wspace=0.25, hspace=0.38)
    truth = 10 * np.log10(_spectrogram(snapshot.soi).mean(0))
    (band, frequency_unit), (tick, time_unit) = _units(snapshot.sample_rate)
    frequencies = band * (np.arange(len(truth)) / len(truth) - 0.5)
    powers = {name: _spectrogram(samples) for name, samples in signals.items()}
    top = max(truth.max(), *(10 * np.log10(one.mean(0).max()) for one in powers.values())) + 5
    for index, (name, column) in enumerate(zip(signals, grid.T, strict=True)):
        colour, labelled = COLOURS[index % len(COLOURS)], index == 0
        column[0].plot(frequencies, 10 * np.log10(powers[name].mean(0)), color=colour, lw=1.4)
        column[0].plot(frequencies, truth, "k:", lw=1)
        column[0].set(
            title=_titles(signals)[index],
            ylim=(top - 75, top),
            xlim=(-band / 2, band / 2),
        )
        extent = (-band / 2, band / 2, tick * len(snapshot.soi), 0)
        column[1].imshow(
            10 * np.log10(powers[name]),
            extent=extent,
            aspect="auto",
            vmin=top - 60,
            vmax=top,
            cmap="magma",
        )
        for axes in column[:2]:
            axes.set_xlabel(frequency_unit)
            axes.xaxis.set_major_locator(ticker.MaxNLocator(3, symmetric=True))
        if labelled:
            column[0].set_ylabel("dB (dotted: the true SOI)")
            column[1].set_ylabel(time_unit)
        if waveform:
            symbols = waveform.matched_filter(signals[name], snapshot.start)
            symbols = symbols[:: len(symbols) // 2560 | 1]
            reach = max(1.4, float(np.percentile(abs(symbols), 98)))
            column[2].plot(
                symbols.real,
                symbols.imag,
                ".",
                color=colour,
                markersize=2,
                alpha=0.4,
                rasterized=True,
            )
            column[2].set(
                xlim=(-reach, reach),
                ylim=(-reach, reach),
                aspect="equal",
                xlabel="I",
                ylabel="Q" * labelled,
            )
    return figure


def capture(subject: tuple[Samples, float | None, str]) -> Figure:
    """The spectrum, spectrogram and envelope of some samples, given their rate and a title."""
    samples, rate, title = subject
    samples = samples / np.float32(power(samples) ** 0.5)
    figure = Figure((10, 3.4), layout="constrained")
    spectrum, waterfall, envelope = figure.subplots(1, 3)
    (scale, unit), (tick, time_unit) = _units(rate)
    frequencies, density = spectral_density(samples, 512)
    spectrum.plot(scale * frequencies, 10 * np.log10(density + 1e-12), color=COLOURS[2])
    spectrum.set(xlabel=unit, ylabel="dB")
    levels = 10 * np.log10(_spectrogram(samples).T)
    extent = 0, tick * len(samples), -scale / 2, scale / 2
    waterfall.imshow(levels, aspect="auto", origin="lower", extent=extent, vmin=levels.max() - 60)
    waterfall.set(xlabel=time_unit, ylabel=unit)
    envelope.hist(abs(samples), 80, range=(0, 3), color=COLOURS[2])
    envelope.set(xlabel="magnitude over its RMS", yticks=[])
    figure.suptitle(title)
    return figure
