"""A recipe's signals, divided into what is trained on and what is validated on."""

from functools import partial

from rfsep.emitters.sources import Generated, open_source, reading_options
from rfsep.recordings import Recording
from rfsep.separators import open_soi
from rfsep.separators.model_info import ANY_SOI, BAND_SOI
from rfsep.training.augment import Augmented
from rfsep.training.mixtures import Draw
from rfsep.training.recipe import Recipe
from rfsep.training.recovered import interferer_in
from rfsep.training.validation import LENGTH, Validation
from rfsep.training.wanted import TYPICAL_BAND, wanted
from rfsep.waveforms import Waveform, get_waveform
from rfsep.waveforms.band import Band

TYPICAL = "qpsk:sps=6.4,rolloff=0.35"  # what a network for any waveform is validated on


class Data:
    def __init__(self, recipe: Recipe, on_gpu: bool) -> None:
        length = max(LENGTH, recipe.crop or 0)
        self.recordings: list[Recording] = []

        reading = reading_options(recipe)
        self.signal: Waveform | Recording | None = None
        self.soi: Waveform | Band | Draw | None
        held_soi: Waveform | Draw
        if recipe.soi == BAND_SOI:
            self.soi, held_soi = TYPICAL_BAND, partial(wanted, TYPICAL_BAND)
        elif recipe.soi == ANY_SOI:
            self.soi, held_soi = None, get_waveform(TYPICAL)
            self.signal = held_soi
        elif isinstance(signal := open_soi(recipe.soi, **reading), Waveform):
            self.soi = self.signal = held_soi = signal
        else:
            self.recordings.append(signal)
            self.soi, held_soi = (half.piece for half in signal.split(length))
            self.signal = signal
        self.waveform = self.signal if isinstance(self.signal, Waveform) else None

        self.interference: Draw
        held: Draw
        sources = recipe.interference or []
        if len(sources) == 1 and (emitter := Generated.parse(sources[0])):
            self.interference = held = emitter  # which never sends the same thing twice
        else:
            self.recordings.append(whole := open_source(recipe.mixture or sources, **reading))
            whole = interferer_in(whole, self.waveform, length) if recipe.mixture else whole
            training, held_out = whole.split(length)
            self.interference, held = Augmented(training), held_out.piece

        self.fingerprints = [digest for one in self.recordings for digest in one.fingerprints()]
        self.validation = Validation(held_soi, held, 128 if on_gpu else 16, recipe.seed)
