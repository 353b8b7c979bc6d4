"""Open GNU Radio Companion with these blocks in it, on the demo or on your own flowgraphs.

The demo is copied to demo.grc in the current folder, unless that exists, so that edits are kept.
"""

import os
import shutil
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import rfsep
from rfsep.errors import RfsepError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("flowgraphs", nargs="*", type=Path, metavar="FILE.grc")


def shared_folder() -> Path:
    """share/gnuradio in the prefix that this package is installed under."""
    for prefix in Path(rfsep.__file__).parents:
        if (prefix / "share/gnuradio/grc/blocks/rfsep_separator.block.yml").is_file():
            return prefix / "share/gnuradio"
    raise RfsepError("the GRC blocks are not installed; run rfsep doctor")


def run(arguments: Namespace) -> None:
    companion = shutil.which("gnuradio-companion")
    if not companion:
        raise RfsepError("gnuradio-companion is not on the path; install GNU Radio 3.10")
    shared = shared_folder()
    paths = [str(shared / "grc/blocks"), os.environ.get("GRC_BLOCKS_PATH")]
    os.environ["GRC_BLOCKS_PATH"] = os.pathsep.join(filter(None, paths))
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        raise RfsepError("GRC needs a display, and DISPLAY is not set; over ssh, use ssh -X")
    files = arguments.flowgraphs or [Path("demo.grc")]
    if not (arguments.flowgraphs or files[0].exists()):
        shutil.copyfile(shared / "examples/rfsep/demo.grc", files[0])
    # GRC runs flowgraphs with the Python that started it, which must be the one that has us.
    os.execv(
        sys.executable, [sys.executable, companion, *(str(one.resolve(True)) for one in files)]
    )
