id: rfsep_matched_filter
label: Matched Filter
category: '[RF Separation]'
flags: [python]

parameters:
- id: soi
  label: Waveform
  dtype: string
  default: 'qpsk'
  options: ['qpsk', 'ofdm', 'qpsk2', 'qam16', 'bpsk:sps=8,rolloff=0.35']
  option_labels: ['QPSK', 'OFDM', 'QPSK, 4 samples a symbol', '16-QAM', 'bpsk:sps=8,rolloff=0.35']
- id: ports
  label: Outputs
  dtype: int
  default: '1'
  options: ['1', '2', '3']
  option_labels: ['bits', 'bits, symbols', 'bits, symbols, LLRs']
  hide: part
- id: noise_variance
  label: Noise Variance (0 to measure)
  dtype: real
  default: '0'
  hide: ${ 'part' if ports > 2 else 'all' }
- id: frames
  label: Mode
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['Stream', 'Independent frames']
  hide: part
- id: frame_length
  label: Frame Length
  category: Advanced
  dtype: int
  default: '40960'
  hide: part

inputs:
- label: in
  dtype: complex

outputs:
- label: bits
  dtype: byte
- label: symbols
  dtype: complex
  hide: ${ ports < 2 }
- label: llr
  dtype: float
  hide: ${ ports < 3 }

asserts:
- ${ str(soi).partition(':')[0].strip().lower() in ('bpsk', 'qpsk', 'qpsk2', '8psk', 'qam16', 'ofdm', 'custom') }
- ${ noise_variance >= 0 }
- ${ frame_length > 0 }

templates:
  imports: from gnuradio import rfsep
  make: |-
    <%
      # A parameter that has no callback refuses any variable that a GUI control changes.
      import re
      def moves(code): return moving & set(re.findall(r'\w+', re.sub(r"""(['"]).*?\1""", '', code)))
      moving = set()
      for one in id._param.parent_flowgraph.get_variables():
        if 'qtgui' in one.key or 'probe' in one.key or moves(one.templates.render('var_make')): moving.add(one.name)
      for fixed in (soi, ports, noise_variance, frames, frame_length,):
        if moves(fixed): raise ValueError(f'{id}: {fixed._param.name} cannot change while running, but {fixed} does')
    %>\
    rfsep.matched_filter(
        ${soi},
        noise_variance=${noise_variance},
        frames=${frames},
        frame_length=${frame_length},
    )

documentation: >-
  Demodulates a synchronised SOI at its nominal power, to hard bits (one a byte), symbols of
  unit power, and LLRs that are positive for bit 1.


  Noise Variance is that of white noise at the input, per complex sample. With 0, the noise is
  measured around each symbol, which suits bursts and narrow interferers.


  Each tag moves to the first item of its symbol period. An unfinished symbol at the end of the
  stream gives nothing.


  Waveform is one of the list, a description such as qpsk:sps=4.8,rolloff=0.35,differential=1 or
  ofdm:fft=128,prefix=16,carriers=96, or the ID of a Waveform Definition.

file_format: 1
