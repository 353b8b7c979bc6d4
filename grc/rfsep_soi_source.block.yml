id: rfsep_soi_source
label: SOI Source
category: '[RF Separation]'
flags: [python]

parameters:
- id: soi
  label: Waveform
  dtype: string
  default: 'qpsk'
  options: ['qpsk', 'ofdm', 'qpsk2', 'qam16']
  option_labels: ['QPSK', 'OFDM', 'QPSK, 4 samples a symbol', '16-QAM']
- id: data
  label: Data
  dtype: string
  default: 'random'
  options: ['random', 'prbs', 'input']
  option_labels: ['Random', 'PRBS-15', 'Input port']
- id: seed
  label: Seed
  dtype: int
  default: '0'
  hide: ${ 'part' if data == 'random' else 'all' }
- id: packets
  label: Packets
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['No', 'Yes']
  hide: ${ 'none' if packets else 'part' }
- id: frames
  label: Mode
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['Stream', 'Independent frames']
  hide: part
- id: length
  label: Samples (0 for no end)
  dtype: int
  default: '0'
  hide: ${ 'none' if length else 'part' }
- id: frame_length
  label: Frame Length
  category: Advanced
  dtype: int
  default: '40960'
  hide: part

inputs:
- label: in
  dtype: byte
  hide: ${ data != 'input' }

outputs:
- label: soi
  dtype: complex
- label: bits
  dtype: byte
  optional: true

asserts:
- ${ soi in ('qpsk', 'ofdm', 'qpsk2', 'qam16') }
- ${ seed >= 0 }
- ${ length >= 0 }
- ${ frame_length > 0 and frame_length % (80 if soi == 'ofdm' else 4 if soi == 'qpsk2' else 16) == 0 }
- ${ not (packets and soi == 'qam16') }

templates:
  imports: from gnuradio import rfsep
  make: |-
    rfsep.soi_source(
        ${soi},
        data=${data},
        seed=${seed},
        packets=${packets},
        frames=${frames},
        frame_length=${frame_length},
        length=${length},
    )

documentation: >-
  The signal of interest (SOI) at its nominal power: 1 for the single carriers, 56/64 for OFDM.
  The second output has the same bits, one a byte, as the reference for a BER Sink.


  Data is random bits from the seed; PRBS-15, which a BER Sink can lock to with no reference; or
  bits from the input port, one a byte.


  With Packets, each 256 bytes of data get a preamble, a sequence number and a CRC, with which
  the Receiver resolves the quarter-turn ambiguity and delivers PDUs. The bits output then has
  the payloads only.


  Independent frames cuts the pulses' tails at each frame's ends, as the RF Challenge does. In
  both modes, a "frame" tag holds the number of each frame.

file_format: 1
