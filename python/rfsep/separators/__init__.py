"""Separators, and the means to run them over streams and frames."""

from rfsep.separators.base import Separation, Separator
from rfsep.separators.methods import open_separator, open_soi
from rfsep.separators.stream import Chunk, Stream, separate

__all__ = ["Chunk", "Separation", "Separator", "Stream", "open_separator", "open_soi", "separate"]
