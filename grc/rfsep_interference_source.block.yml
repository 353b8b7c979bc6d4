id: rfsep_interference_source
label: Interference Source
category: '[RF Separation]'
flags: [python]

parameters:
- id: kind
  label: Interferer
  dtype: enum
  default: 'generated'
  options: ['generated', 'recording']
  option_labels: ['Generated', 'Recording']
  hide: part
- id: family
  label: Emitter
  dtype: string
  default: 'video'
  options: ['fsk', 'gmsk', 'fm', 'video', 'chirp', 'hopper', 'psk', 'oqpsk', 'qam', 'ook', 'dsss', 'wifi', 'lte', 'nr', 'broadcast', 'uplink', 'pulses', 'switching', 'spurs', 'coloured', 'white', 'any']
  hide: ${ 'none' if kind == 'generated' else 'all' }
- id: variant
  label: Variant
  dtype: int
  default: '45'
  hide: ${ 'none' if kind == 'generated' else 'all' }
- id: path
  label: Recording
  dtype: file_open
  default: ''
  hide: ${ 'none' if kind == 'recording' else 'all' }
- id: format
  label: Raw Format
  dtype: string
  default: 'auto'
  options: ['auto', 'cf32', 'cf64', 'cs16', 'cs8', 'cu8']
  option_labels: ['From the file', 'Complex float32', 'Complex float64', 'Complex int16', 'Complex int8', 'Complex uint8']
  hide: ${ 'part' if kind == 'recording' else 'all' }
- id: sinr_db
  label: SINR (dB)
  dtype: real
  default: '-15'
- id: snr_db
  label: Thermal Noise, SNR (dB)
  dtype: raw
  default: 'None'
  hide: ${ 'part' if snr_db is None else 'none' }
- id: frames
  label: Mode
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['Loop', 'Random piece each frame']
  hide: part
- id: seed
  label: Seed
  dtype: int
  default: '0'
  hide: part
- id: shift
  label: Shift (cycles a sample)
  category: Advanced
  dtype: real
  default: '0'
  hide: part
- id: centre
  label: Centre the Spectrum
  category: Advanced
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['No', 'Yes']
  hide: part
- id: sample_rate
  label: Recorded At (Hz)
  category: Advanced
  dtype: real
  default: '0'
  hide: part
- id: resample_to
  label: Resample To (Hz)
  category: Advanced
  dtype: real
  default: '0'
  hide: part
- id: frame_length
  label: Frame Length
  category: Advanced
  dtype: int
  default: '40960'
  hide: part

inputs:
- domain: message
  id: sinr_db
  optional: true

outputs:
- label: out
  dtype: complex

asserts:
- ${ kind == 'generated' or len(path) > 0 }
- ${ -150 <= sinr_db <= 150 }
- ${ -0.5 <= shift <= 0.5 }
- ${ seed >= 0 and variant >= 0 }
- ${ frame_length > 0 }
- ${ sample_rate >= 0 and resample_to >= 0 }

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
      for fixed in (format, frames, seed, centre, sample_rate, resample_to, frame_length,):
        if moves(fixed): raise ValueError(f'{id}: {fixed._param.name} cannot change while running, but {fixed} does')
    %>\
    rfsep.interference_source(
        ${ path if kind == 'recording' else "'gen:%s:%d' % (" + str(family) + ', ' + str(variant) + ')' },
        ${sinr_db},
        snr_db=${snr_db},
        frames=${frames},
        frame_length=${frame_length},
        seed=${seed},
        shift=${shift},
        centre=${centre},
        format=None if ${format} == 'auto' else ${format},
        sample_rate=${sample_rate} or None,
        resample_to=${resample_to} or None,
    )
  callbacks:
  - set_sinr_db(${sinr_db})
  - set_snr_db(${snr_db})
  - set_shift(${shift})
  - |-
    set_source(${ path if kind == 'recording' else "'gen:%s:%d' % (" + str(family) + ', ' + str(variant) + ')' })

documentation: >-
  Plays a recording or a generated emitter. The whole recording is scaled to unit power and then
  by the SINR, so adding this to an SOI Source gives that SINR on average. The SINR can change
  while running, from a variable or by a message holding a number. Thermal Noise adds white noise
  that many dB below the SOI, or none with None. It, the Shift and the interferer itself also
  follow their variables.


  A recording is SigMF, raw IQ, WAV, .npy, HDF5 or a File Meta Sink's file, or a folder of them.
  Raw Format is needed only where the name does not say (.dat, .bin, .iq). It is read as it
  plays, so its size does not matter.


  Each Variant of a generated emitter is a different radio, with its own rate, offset, bursts
  and channel. The Seed changes only the data that it sends.


  Random piece each frame is the RF Challenge's protocol, and also rotates each piece by a random
  phase. Resample To converts a recording made at another rate; 0 plays it as it is.

file_format: 1
