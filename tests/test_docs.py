"""Runs the commands and programs that the documentation shows, on small files of those names."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from rfsep.emitters.radio import Radio
from rfsep.recordings import sample_writer
from rfsep.waveforms import FRAME, WAVEFORMS
from rfsep.waveforms.packets import Packetiser
from signals import challenge_dataset, transmission, wideband_fm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
QUICKLY = {
    "train": ["--steps=1", "--batch=2"],
    "ab": ["--frames=1", "--sinr=-18"],
    "challenge": ["--frames=1"],
    "bench": ["--seconds=0.01", "--no-baselines", "--method=fast"],
}


def fenced(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def make_files():
    soi, qpsk = transmission("qpsk", 2 * FRAME)[0], WAVEFORMS["qpsk"]
    sent = qpsk.modulate(Packetiser().push(np.zeros(5 * 2048, np.uint8)))
    interferer = wideband_fm(2 * FRAME, 10)
    recordings = {
        "interferer": interferer,
        "interferer-later": wideband_fm(2 * FRAME, 10, seed=7),
        "wanted": soi,
        "mixture": soi + interferer,
        "capture": Radio(start=3.3, cfo=1e-3).receive(sent, interferer, np.random.default_rng(0)),
    }
    for name, samples in recordings.items():
        with sample_writer(Path(f"{name}.sigmf-data"), 1e6) as write:
            write(samples)
    challenge_dataset(interferer.reshape(2, -1))
    np.save("true_soi.npy", truth := np.tile(soi[:2560], (11, 1)))
    np.save("dataset/TestSet1_testmixture_QPSK_CommSignal2.npy", truth + interferer[:2560])
    Path("models").symlink_to(ROOT / "models")


@pytest.mark.timeout(240)
@pytest.mark.parametrize(
    "page", [p for p in PAGES if fenced(p, "(?:console|python)")], ids=lambda p: p.name
)
def test_what_a_page_shows_runs(page, rfsep_command):
    make_files()
    for program in fenced(page, "python"):
        exec(program, {})
        if "class Blanker" in program:
            Path("blanker.py").write_text(program)
    for line in re.findall(r"^\$ (.*)", "".join(fenced(page, "console")), re.M):
        program, *arguments = shlex.split(line, comments=True)
        assert program in ("rfsep", "./run")
        assert rfsep_command(*arguments, *QUICKLY.get(arguments[0], []))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]+)#?([^)]*)", page.read_text()):
        assert (page.parent / target).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]
