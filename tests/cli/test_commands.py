import json
import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from rfsep import __version__
from rfsep.cli import doctor
from rfsep.errors import RfsepError


def test_demo_shows_a_win_under_both_kinds_of_interferer(rfsep_command):
    found = re.findall(r"^(\w[a-z ]+?) +\S+e-\d+ +([\d,]+)", rfsep_command("demo"), re.M)
    fm, ofdm = ({name: int(n.replace(",", "")) for name, n in found[i : i + 4]} for i in (0, 4))
    assert 20 * max(fm["general"], fm["auto"]) < min(fm["lmmse"], fm["matched filter"])
    assert 20 * ofdm.pop("auto") < min(ofdm.values())
    assert Path("demo.png").read_bytes().startswith(b"\x89PNG")


def test_models_lists_and_describes(rfsep_command):
    assert rfsep_command("models").count("generated") == 10
    assert json.loads(rfsep_command("models", "fast", "--soi", "ofdm"))["soi"] == "ofdm"


def test_bench_writes_rates_and_advice(rfsep_command):
    printed = rfsep_command(
        "bench", "--soi=qpsk", "--method=fast", "--seconds=0.02", "--no-baselines", "--rate=1e12"
    )
    assert "fast for qpsk does not keep up" in printed
    (row,) = json.loads(Path("bench.json").read_text())["rows"]
    assert row["rate"] > 0
    assert 1000 < row["flops_per_sample"] < 10_000


def test_doctor_passes_here_and_names_the_fix_for_a_fault(rfsep_command, monkeypatch, capsys):
    assert rfsep_command("doctor").count("ok  ") == 6

    def broken(code):
        raise RfsepError(
            'unknown base type "gr::block"' if "rfsep" in code else "_ARRAY_API not found"
        )

    monkeypatch.setattr(doctor, "_python", broken)
    assert doctor.run(None) == 1
    printed = capsys.readouterr().out
    assert "numpy<2" in printed
    assert "pip uninstall pybind11" in printed


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rfsep", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "separate" in done.stdout
    assert "numpy" not in done.stderr


def test_the_package_and_its_metadata_agree_on_the_version():
    assert __version__ == metadata.version("gr-rfsep")


def test_grc_opens_a_copy_of_the_demo_and_keeps_its_edits(rfsep_command, monkeypatch):
    opened = []
    monkeypatch.setattr(os, "execv", lambda _, arguments: opened.append(arguments[-1]))
    monkeypatch.setattr(os, "environ", {"PATH": os.environ["PATH"]})
    assert "needs a display" in rfsep_command("grc", fails=True)
    os.environ["DISPLAY"] = ":0"
    assert "No such file" in rfsep_command("grc", "absent.grc", fails=True)
    rfsep_command("grc")
    assert "rfsep_separator" in Path("demo.grc").read_text()
    Path("demo.grc").write_text("edited")
    rfsep_command("grc")
    assert [Path(file).read_text() for file in opened] == ["edited"] * 2
