"""Read and write IQ files."""

from rfsep.recordings.reader import open_recording
from rfsep.recordings.recording import Part, Recording
from rfsep.recordings.writer import array_writer, output_files, sample_writer

__all__ = ["Part", "Recording", "array_writer", "open_recording", "output_files", "sample_writer"]
