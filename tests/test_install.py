"""A CMake install to a custom prefix, built with sanitizers so that it checks the C++ too."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.mark.timeout(600)
def test_install_pass_the_sanitizers_and_uninstall(tmp_path):
    build, prefix = tmp_path / "build", tmp_path / "a prefix"
    options = f"-DCMAKE_INSTALL_PREFIX={prefix}", f"-DPYTHON_EXECUTABLE={sys.executable}"
    run(
        "cmake", "-S", ROOT, "-B", build, *options, "-DRFSEP_SANITIZE=ON", "-DCMAKE_BUILD_TYPE=None"
    )
    run("cmake", "--build", build, "--parallel", "2")
    run("cmake", "--install", build)

    (packages,) = prefix.glob("lib/python*/site-packages")
    runtimes = [run("g++", f"-print-file-name={name}") for name in ("libasan.so", "libstdc++.so")]
    sanitized = os.environ | {"LD_PRELOAD": " ".join(runtimes), "ASAN_OPTIONS": "detect_leaks=0"}
    doctor = run(prefix / "bin/rfsep", "doctor", env=sanitized, cwd=tmp_path)
    assert f"blocks: {packages}/gnuradio/rfsep" in doctor
    sinks = [ROOT / f"tests/blocks/test_{name}_sink.py" for name in ("ber", "mse")]
    run(sys.executable, "-m", "pytest", *sinks, env=sanitized | {"PYTHONPATH": str(packages)})

    run("cmake", "--build", build, "--target", "uninstall")
    assert not [path for path in prefix.rglob("*") if path.is_file()]
