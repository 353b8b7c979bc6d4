import json
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from rfsep import __version__
from rfsep.cli import doctor
from rfsep.errors import RfsepError


def test_demo_shows_the_network_winning(rfsep_command):
    rows = [line.rsplit(maxsplit=4) for line in rfsep_command("demo").splitlines()[4:8]]
    errors = {row[0]: int(row[2].replace(",", "")) for row in rows}
    assert 20 * errors["general"] < min(errors["lmmse"], errors["matched filter"])
    assert Path("demo.png").read_bytes().startswith(b"\x89PNG")


def test_models_lists_and_describes(rfsep_command):
    assert rfsep_command("models").count("generated") == 8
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
