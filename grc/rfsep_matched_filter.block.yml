id: rfsep_matched_filter
label: Matched Filter
category: '[RF Separation]'
flags: [python]

parameters:
- id: soi
  label: Waveform
  dtype: string
  default: 'qpsk'
  options: ['qpsk', 'ofdm', 'qpsk2', 'qam16']
  option_labels: ['QPSK', 'OFDM', 'QPSK, 4 samples a symbol', '16-QAM']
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
- ${ soi in ('qpsk', 'ofdm', 'qpsk2', 'qam16') }
- ${ noise_variance >= 0 }
- ${ frame_length > 0 and frame_length % (80 if soi == 'ofdm' else 4 if soi == 'qpsk2' else 16) == 0 }

templates:
  imports: from gnuradio import rfsep
  make: |-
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


  Each tag moves to the first item of its symbol period. An unfinished period at the end of the
  stream gives nothing.

file_format: 1
