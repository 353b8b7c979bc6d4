"""Recover a known signal from under stronger co-channel interference.

Nothing is imported here, so that the command line starts at once. The entry points are
`rfsep.waveforms.get_waveform`, `rfsep.separators.open_separator`,
`rfsep.recordings.open_recording` and `rfsep.receiver.Receiver`.
"""

__version__ = "0.2.0"
