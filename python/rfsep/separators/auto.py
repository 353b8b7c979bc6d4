"""The default method: joint detection under a digital interferer, and a network otherwise."""

from functools import partial
from typing import Any

import numpy as np

from rfsep.arrays import NUMPY, Floats, Samples, as_complex, padded
from rfsep.interferers.base import LONGEST_MARGIN, Modulation
from rfsep.interferers.ofdm.resource_grid import NOISE_LIKE
from rfsep.interferers.ofdm.structure import OfdmStructure
from rfsep.interferers.repeating import Repetition
from rfsep.interferers.survey import Finding
from rfsep.interferers.watch import Watch, remembered, watched
from rfsep.processes import helpers
from rfsep.separators.base import Place, Separation, Separator
from rfsep.separators.checked import separate_frames
from rfsep.separators.combiner import Opinions, combined
from rfsep.separators.joint import Joint, detect_jointly
from rfsep.separators.prediction import TRUST, detect_by_prediction
from rfsep.waveforms import Waveform
from rfsep.waveforms.noise import expected_ber

# Where the SOI is buried, the network is no rival to a joint detection that expects a BER under
# the first figure. Under the second, it has nothing to add either.
FAR_AHEAD, GOOD_ENOUGH = 3e-3, 3e-4
HANDICAP = 1.3  # times fewer errors that a model must expect, to be worth its time


class Auto(Separator):
    """Finds out what the interferer is. Where that is OFDM, PSK or QAM, it is demodulated too.

    `network` takes every other window, and has a say wherever joint detection is unsure.
    """

    one_by_one = remodulates = True
    margin = LONGEST_MARGIN
    waveform: Waveform

    def __init__(self, network: Separator) -> None:
        super().__init__(network.waveform)
        self.network, self.context = network, network.context
        self.alignment, self.granule = network.alignment, network.granule
        self.thread_safe, self.batch = network.thread_safe, network.batch
        self.device = network.device
        self.files, self.trained_on = network.files, network.trained_on
        self.provider = getattr(network, "provider", network.device)

    def suit(self, length: int, lone: bool) -> None:
        network = self.network
        network.suit(length, lone=True)
        self.device, self.provider = network.device, getattr(network, "provider", network.device)

    def prepare(self, length: int, batch: int) -> None:
        self.network.prepare(length, 1)

    def observe(self, window: Samples, start: int, memory: Any) -> Watch:
        watch = watched(memory or Watch(), window, start, self.waveform)
        if watch.finding and not (memory and watch.finding is memory.finding):
            watch = watch._replace(helps=self._helps(watch.finding, window, start))
        return remembered(watch, window, start)

    def _helps(self, finding: Finding, window: Samples, start: int) -> bool:
        """GMSK passes for PSK, DSSS for OFDM, and spurs repeat. There the network may be better."""
        structure = finding.structure
        is_ofdm = isinstance(structure, OfdmStructure) and finding.constellation != NOISE_LIKE
        if is_ofdm or not self.thread_safe:
            return True
        if structure.look_back > 4 * len(window):  # one window cannot show what many will give
            return True
        window, place = padded(window, self.granule), Place(start)
        network = partial(self._network_llr, place=place)
        if isinstance(structure, Repetition):
            llr = detect_by_prediction(self.waveform, structure, window, place, network)[0]
            ours = expected_ber(llr / TRUST)
        elif isinstance(structure, Modulation) and (joint := self._joint(structure, window, place)):
            ours = min(joint.expected_ber, expected_ber(network(joint.cleaned)))
        else:
            return False
        return HANDICAP * ours < expected_ber(network(window))

    def separate(self, windows: Samples) -> Separation:
        return self.each_alone(windows)

    def margin_for(self, memory: Any) -> int:
        return memory.structure.margin if memory.structure else 0

    def separate_at(self, window: Samples, place: Place) -> Separation:
        return self.clean_at(window, place)[0]

    def clean_at(self, window: Samples, place: Place) -> tuple[Separation, Samples | None]:
        watch: Watch = place.memory or Watch()
        structure = watch.structure if watch.helps else None
        if isinstance(structure, Repetition):
            past = place._replace(before=watch.before(place.start))
            network = partial(self._network_llr, place=place)
            llr, cleaned = detect_by_prediction(self.waveform, structure, window[0], past, network)
        elif isinstance(structure, Modulation) and (
            joint := self._joint(structure, window[0], place)
        ):
            llr, cleaned = joint.llr, joint.cleaned
            if opinions := self._opinions(structure, joint, window[0], place):
                llr = combined(opinions, self.waveform)
        else:
            return self._by_network(window, place), None
        symbols = as_complex(self.waveform.constellation.soft_symbols(llr[None], NUMPY))
        estimate = self.waveform.shape(symbols, place.start, window.shape[1])
        return Separation(estimate, llr[None]), cleaned

    def opinions(self, window: Samples, place: Place) -> Opinions | None:
        """What the combiner would be given for this window, if anything."""
        structure = place.memory.structure
        if isinstance(structure, Modulation) and (joint := self._joint(structure, window, place)):
            return self._opinions(structure, joint, window, place)
        return None

    def _opinions(
        self, structure: Modulation, joint: Joint, window: Samples, place: Place
    ) -> Opinions | None:
        if joint.is_buried and joint.expected_ber < GOOD_ENOUGH:
            return None
        # The network also blanks what the model gets wrong, such as the edges of symbols.
        after = self._network_llr(joint.cleaned, place)
        is_rival = not (joint.is_buried and joint.expected_ber < FAR_AHEAD)
        plain = self._network_llr(window, place) if is_rival else np.zeros_like(after)
        scene = joint.first_doubt, joint.clarity, isinstance(structure, OfdmStructure)
        return Opinions(joint.llr, after, plain, joint.unresolved, *scene)

    def _by_network(self, window: Samples, place: Place) -> Separation:
        if not place.is_frame:
            return self.network.separate_at(window, Place(place.start))
        estimate, llr = separate_frames(self.network, window, want_llr=True)
        count = window.shape[1]
        return Separation(estimate[:, :count], llr[:, : self.waveform.bit_count(count)])

    def _network_llr(self, samples: Samples, place: Place) -> Floats:
        llr = self._by_network(samples[None], place).llr
        assert llr is not None
        return llr.ravel()

    def _joint(self, structure: Modulation, window: Samples, place: Place) -> Joint | None:
        bare = place._replace(memory=None)
        return helpers.call(detect_jointly, self.waveform, self.context, structure, window, bare)
