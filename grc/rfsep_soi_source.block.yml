id: rfsep_soi_source
label: SOI Source
category: '[RF Separation]'
flags: [python]

parameters:
- id: soi
  label: Waveform
  dtype: string
  default: 'qpsk'
  options: ['qpsk', 'ofdm', 'qpsk2', 'qam16', 'bpsk:sps=8,rolloff=0.35']
  option_labels: ['QPSK', 'OFDM', 'QPSK, 4 samples a symbol', '16-QAM', 'bpsk:sps=8,rolloff=0.35']
- id: data
  label: Data
  dtype: string
  default: 'random'
  options: ['random', 'prbs', 'input', 'pdus']
  option_labels: ['Random', 'PRBS-15', 'Input port', 'PDUs, as bursts']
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
- domain: message
  id: pdus
  hide: ${ data != 'pdus' }

outputs:
- label: soi
  dtype: complex
- label: bits
  dtype: byte
  optional: true

asserts:
- ${ str(soi).partition(':')[0].strip().lower() in ('bpsk', 'qpsk', 'qpsk2', '8psk', 'qam16', 'ofdm', 'custom') }
- ${ seed >= 0 }
- ${ length >= 0 }
- ${ frame_length > 0 }
- ${ data != 'pdus' or not (frames or length) }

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
      for fixed in (soi, data, seed, packets, frames, length, frame_length,):
        if moves(fixed): raise ValueError(f'{id}: {fixed._param.name} cannot change while running, but {fixed} does')
    %>\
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
  The signal of interest (SOI) at its nominal power: 1 for one carrier, carriers / fft for OFDM.
  The second output has the same bits, one a byte, as the reference for a BER Sink.


  Data is random bits from the seed; PRBS-15, which a BER Sink can lock to with no reference;
  bits from the input port, one a byte; or PDUs of bytes. Each PDU goes out as one burst, tagged
  tx_sob, tx_eob and packet_len for a USRP Sink, with no samples between bursts.


  With Packets, data is zero-padded to 256-byte payloads, each with a preamble, a sequence number and a CRC, with which
  the Receiver resolves the phase ambiguity and delivers PDUs. The bits output then has
  the payloads only.


  Independent frames cuts the pulses' tails at each frame's ends, as the RF Challenge does. Except with PDUs, a "frame"
  tag holds the number of each frame.


  Waveform is one of the list, a description such as qpsk:sps=4.8,rolloff=0.35,differential=1 or
  ofdm:fft=128,prefix=16,carriers=96, or the ID of a Waveform Definition.

file_format: 1
