id: rfsep_canceller
label: Canceller
category: '[RF Separation]'
flags: [python]

parameters:
- id: sample_rate
  label: Sample Rate
  dtype: real
  default: samp_rate
- id: bandwidth
  label: Wanted Bandwidth (Hz)
  dtype: real
  default: samp_rate / 8
- id: offset
  label: Offset (Hz)
  dtype: real
  default: '0'
- id: stronger
  label: If Both Fit the Band
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['Keep the stronger', 'Remove the stronger']
  hide: part
- id: model
  label: Model File
  dtype: file_open
  default: ''
  hide: ${ 'none' if model else 'part' }
- id: ports
  label: Outputs
  dtype: int
  default: '1'
  options: ['1', '2']
  option_labels: ['Kept', 'Kept, removed']
  hide: part
- id: live
  label: Source
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['File: never drop', 'Radio: shed load']
- id: device
  label: Device
  dtype: string
  default: 'auto'
  options: ['auto', 'cpu', 'cuda']
  option_labels: ['Auto', 'CPU', 'CUDA']
  hide: part
- id: window
  label: Window
  category: Advanced
  dtype: int
  default: '81920'
  hide: part
- id: threads
  label: Threads (0 for all)
  category: Advanced
  dtype: int
  default: '0'
  hide: part

inputs:
- label: in
  dtype: complex

outputs:
- label: out
  dtype: complex
- label: removed
  dtype: complex
  hide: ${ ports < 2 }
- domain: message
  id: status
  optional: true

asserts:
- ${ 0 < bandwidth <= 0.45 * sample_rate }
- ${ abs(offset) <= sample_rate / 2 }
- ${ 0 < window <= 2097152 }
- ${ 0 <= threads <= 256 }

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
      for fixed in (stronger, ports, live, device, window, threads,):
        if moves(fixed): raise ValueError(f'{id}: {fixed._param.name} cannot change while running, but {fixed} does')
    %>\
    rfsep.canceller(
        ${sample_rate},
        ${bandwidth},
        ${offset},
        stronger=${stronger},
        model=${model} or 'general',
        live=${live},
        window=${window},
        device=${device},
        threads=${threads},
    )
  callbacks:
  - set_band(${sample_rate}, ${bandwidth}, ${offset})
  - set_method(${model} or 'general')

documentation: >-
  Takes a stronger interferer out, in front of any decoder. It needs only the wanted signal's band:
  any gain will do, and nothing need be synchronised. Output sample n belongs to input sample n,
  at the same tuning and scale, and tags stay on their samples.


  Put it before any channel filter, at a sample rate that holds all of the interferer. It removes
  constant envelopes such as FM and FSK, bursts, and OFDM, PSK or QAM that it can demodulate. Where
  it finds none of these, the input passes unchanged.


  A strongest signal that fits the band is taken to be the wanted one. Choose "Remove the stronger"
  if the interferer is as narrow as that, and always the stronger.


  Model File is optional: one that "rfsep train --soi" has made from a recording of your signal.
  With a radio as the source, windows that there is no time for pass unchanged, tagged "shed".

file_format: 1
