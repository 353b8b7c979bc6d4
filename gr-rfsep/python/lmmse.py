"""The LMMSE separators, as a block."""

from pathlib import Path
from typing import Any

from rfsep.errors import RfsepError, check_choice
from rfsep.separators import open_separator
from rfsep.waveforms import Waveform

from .separator import separator

METHODS = {"blind": "lmmse", "symbol": "lmmse:", "block": "lmmse-block:"}


class lmmse(separator):
    """`separator` with an LMMSE method, whose other options it takes. None needs the SINR.

    `form` is `blind` (statistics from the mixture), `symbol` (from `recording`, applied at the
    symbol rate) or `block` (from `recording`, the paper's). The default is the first of these
    that uses what it is given.
    """

    def __init__(
        self,
        soi: str | Waveform = "qpsk",
        recording: str | Path = "",
        form: str | None = None,
        *,
        format: str | None = None,
        **options: Any,
    ) -> None:
        form = form or ("symbol" if recording else "blind")
        check_choice("form", form, METHODS)
        if bool(recording) == (form == "blind"):
            needs = "takes no" if recording else "needs a"
            raise RfsepError(f"the {form} form {needs} recording of the interferer")
        super().__init__(
            open_separator(f"{METHODS[form]}{recording}", soi, format=format), soi, **options
        )
