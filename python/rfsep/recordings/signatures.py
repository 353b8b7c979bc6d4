"""What a file is, by its first bytes. A header must never be read as samples."""

import re
import struct

from rfsep.errors import RfsepError
from rfsep.recordings import file_meta

HEAD = 512  # bytes that are enough

_PATTERNS = {
    "WAV": rb"(RIFF|RF64|BW64)....WAVE",
    "NumPy": rb"\x93NUMPY",
    "HDF5": rb"\x89HDF",
    "MATLAB 7.3": rb"MATLAB 7\.3 MAT",
    "MATLAB": rb"MATLAB 5\.0 MAT",
    "tar": rb".{257}ustar",
    "gzip": rb"\x1f\x8b\x08[\x00-\x1f]",
    "xz": rb"\xfd7zXZ\x00",
    "bzip2": rb"BZh[1-9]1AY",
    "zip": rb"PK\x03\x04",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
    "7-Zip": rb"7z\xbc\xaf\x27\x1c",
    "FLAC": rb"fLaC",
    "Ogg": rb"OggS\x00",
    "AIFF": rb"FORM....AIF",
    "CAF": rb"caff\x00\x01",
    "Wave64": rb"riff\x2e\x91\xcf\x11",
    "MIDAS BLUE": rb"BLUE(EEEI|IEEE)",
    "TDMS": rb"TDSm",
    "SatDump ZIQ": rb"ZIQ[_2]",
    "Rohde & Schwarz waveform": rb"\{TYPE: ?SM",
    "packet capture": rb"\xd4\xc3\xb2\xa1|\xa1\xb2\xc3\xd4|\x0a\x0d\x0d\x0a....\x4d\x3c",
    "text": rb"(?=.*[\r\n])(?=.*\d\.\d|.*\d[,;\t ]-?\d)(\xef\xbb\xbf)?[\t\r\n -~]{64,}\Z",
}
_AS_AUDIO = "convert it to a stereo WAV, as with sox IN OUT.wav"
_REMEDIES = {
    "MATLAB 7.3": "save it again with -v7",
    "MIDAS BLUE": "convert it with sigmf_convert",
    "text": "save the samples with numpy.save",
    **dict.fromkeys(("tar", "gzip", "xz", "bzip2", "zip", "Zstandard", "7-Zip"), "unpack it first"),
    **dict.fromkeys(("FLAC", "Ogg", "AIFF", "CAF", "Wave64"), _AS_AUDIO),
}
SDRIQ_HEADER = struct.Struct("<IQQIII")  # rate, frequency, time, bits, filler, CRC


def container_of(head: bytes) -> str | None:
    """The format's name, or None for what may be raw samples."""
    for name, pattern in _PATTERNS.items():
        if re.match(pattern, head, re.DOTALL):
            return name
    if file_meta.is_header(head):
        return "File Meta Sink"
    if len(head) >= SDRIQ_HEADER.size:  # it has no magic number, but every field is constrained
        rate, frequency, time, bits, filler, _ = SDRIQ_HEADER.unpack_from(head)
        if (
            1e3 <= rate <= 1e9
            and frequency < 1e12
            and time < 1e14
            and bits in (16, 24)
            and not filler
        ):
            return "SDRangel"
    return None


def refusal(name: object, container: str) -> RfsepError:
    remedy = _REMEDIES.get(container, "export its samples as SigMF or as raw .cf32")
    return RfsepError(f"{name} is in {container} format, which is not read; {remedy}")
