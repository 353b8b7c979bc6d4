"""Check the installation, and print the fix for each fault."""

import logging
import os
import shutil
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from importlib import metadata, util

from rfsep.errors import RfsepError


def add_arguments(_parser: ArgumentParser) -> None: ...


def _python(code: str) -> str:
    """In a process of its own, since a mismatched binary can crash. Raises its last words."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    if done.returncode:
        raise RfsepError(done.stderr.strip() or f"crashed with status {done.returncode}")
    return done.stdout.strip()


def packages() -> str:
    needed = ("h5py", "jinja2", "matplotlib", "numpy", "scipy", "sigmf", "threadpoolctl", "tqdm")
    if missing := [name for name in needed if not util.find_spec(name)]:
        raise RfsepError(f"some are missing: {sys.executable} -m pip install {' '.join(missing)}")
    return sys.executable


def gnu_radio() -> str:
    try:
        version = _python("from gnuradio import gr; print(gr.version())")
    except RfsepError as error:
        if "numpy" in str(error).lower() or "_ARRAY_API" in str(error):
            fix = "GNU Radio was built for another NumPy: on Debian 12, pip install 'numpy<2'"
        else:
            fix = (
                f"{sys.executable} cannot import it, which only flowgraphs need. Install GNU Radio "
                "3.10, and make the venv with /usr/bin/python3 -m venv --system-site-packages"
            )
        raise RfsepError(fix) from error
    if not version.lstrip("v").startswith("3.10"):
        raise RfsepError(f"version {version}: install GNU Radio 3.10")
    return f"{version}, with NumPy {metadata.version('numpy')}"


def blocks() -> str:
    try:
        return _python("from gnuradio import rfsep; rfsep.ber_sink(); print(rfsep.__path__[0])")
    except RfsepError as error:
        cause, fix = str(error).splitlines()[-1], "install gr-rfsep again, once GNU Radio works"
        if "unknown base type" in cause:
            fix = "that is not GNU Radio's pybind11; pip uninstall pybind11, then reinstall"
        raise RfsepError(f"{cause}: {fix}") from error


def grc_block_path() -> str:
    from rfsep.cli.grc import shared_folder

    try:
        folder = shared_folder() / "grc/blocks"
    except RfsepError as error:
        raise RfsepError("no block files: install gr-rfsep again, once GNU Radio works") from error
    prefix = _python("from gnuradio import gr; print(gr.prefix())")
    searched = [f"{root}/share/gnuradio/grc/blocks" for root in (prefix, "/usr/local")]
    if str(folder) in searched + os.environ.get("GRC_BLOCKS_PATH", "").split(os.pathsep):
        return str(folder)
    return f"start GRC with rfsep grc; for grcc, export GRC_BLOCKS_PATH={folder}"


def onnx_runtime() -> str:
    from rfsep.separators import open_separator
    from rfsep.separators.runtime import onnxruntime

    wheels = {one.name for one in metadata.distributions()} & {"onnxruntime", "onnxruntime-gpu"}
    if len(wheels) > 1:
        raise RfsepError(
            "both wheels are installed, and have overwritten each other: "
            "pip uninstall onnxruntime onnxruntime-gpu, then install one"
        )
    separator = open_separator(device="cuda" if shutil.which("nvidia-smi") else "auto")
    return f"{onnxruntime().__version__}, running on {getattr(separator, 'provider', '')}"


def models() -> str:
    from rfsep.arrays import decibels, power
    from rfsep.evaluation.timing import signals
    from rfsep.separators import open_separator, separate
    from rfsep.separators.catalogue import NAMES
    from rfsep.waveforms import WAVEFORMS

    for soi in ("qpsk", "ofdm"):
        clean = signals(WAVEFORMS[soi])[0][:5120]
        for name in NAMES:
            try:
                estimate, _ = separate(open_separator(name, soi, "cpu"), clean)
                if decibels(power(estimate - clean)) > -10:
                    raise RfsepError(f"{name} for {soi} spoils a clean signal")
            except RfsepError as error:
                raise RfsepError(f"{error}: install gr-rfsep again") from error
    return f"{', '.join(NAMES)} run for qpsk and ofdm"


CHECKS: dict[str, Callable[[], str]] = {
    "packages": packages,
    "GNU Radio": gnu_radio,
    "blocks": blocks,
    "GRC": grc_block_path,
    "ONNX Runtime": onnx_runtime,
    "models": models,
}


def run(_arguments: Namespace) -> int:
    logging.getLogger("rfsep").setLevel(logging.WARNING)
    faults = 0
    for name, check in CHECKS.items():
        try:
            print(f"ok     {name}: {check()}")
        except (RfsepError, ImportError) as error:
            print(f"FAULT  {name}: {str(error).splitlines()[-1]}")
            faults += 1
    return min(faults, 1)
