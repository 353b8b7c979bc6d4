id: rfsep_lmmse
label: LMMSE Separator
category: '[RF Separation]'
flags: [python]

parameters:
- id: form
  label: Form
  dtype: string
  default: 'blind'
  options: ['blind', 'symbol', 'block']
  option_labels: ['Blind', 'From a recording', "From a recording, the paper's"]
- id: recording
  label: Recording
  dtype: file_open
  default: ''
  hide: ${ 'all' if form == 'blind' else 'none' }
- id: format
  label: Raw Format
  dtype: string
  default: 'auto'
  options: ['auto', 'cf32', 'cf64', 'cs16', 'cs8', 'cu8']
  option_labels: ['From the file', 'Complex float32', 'Complex float64', 'Complex int16', 'Complex int8', 'Complex uint8']
  hide: ${ 'all' if form == 'blind' else 'part' }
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
  options: ['1', '2', '3', '4']
  option_labels: ['SOI', 'SOI, bits', 'SOI, bits, LLRs', 'SOI, bits, LLRs, interference']
  hide: part
- id: frames
  label: Mode
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['Stream', 'Independent frames']
  hide: part
- id: live
  label: Source
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['File: never drop', 'Radio: shed load']
- id: window
  label: Window
  category: Advanced
  dtype: int
  default: '40960'
  hide: part
- id: batch
  label: Batch (0 for auto)
  category: Advanced
  dtype: int
  default: '0'
  hide: part
- id: threads
  label: Threads (0 for all)
  category: Advanced
  dtype: int
  default: '0'
  hide: part
- id: check_sync
  label: Check Synchronisation
  category: Advanced
  dtype: bool
  default: 'True'
  options: ['False', 'True']
  option_labels: ['No', 'Yes']
  hide: part

inputs:
- label: in
  dtype: complex

outputs:
- label: soi
  dtype: complex
- label: bits
  dtype: byte
  hide: ${ ports < 2 }
- label: llr
  dtype: float
  hide: ${ ports < 3 }
- label: interference
  dtype: complex
  hide: ${ ports < 4 }
- domain: message
  id: status
  optional: true

asserts:
- ${ str(soi).partition(':')[0].strip().lower() in ('bpsk', 'qpsk', 'qpsk2', '8psk', 'qam16', 'ofdm', 'custom') }
- ${ 0 < window <= 2097152 }
- ${ 0 <= batch <= 64 }
- ${ 0 <= threads <= 256 }
- ${ form == 'blind' or len(recording) > 0 }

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
      for fixed in (form, recording, format, soi, ports, frames, live, window, batch, threads, check_sync,):
        if moves(fixed): raise ValueError(f'{id}: {fixed._param.name} cannot change while running, but {fixed} does')
    %>\
    rfsep.lmmse(
        ${soi},
        '' if ${form} == 'blind' else ${recording},
        ${form},
        format=None if ${format} == 'auto' else ${format},
        frames=${frames},
        live=${live},
        window=${window},
        batch=${batch},
        threads=${threads},
        check_sync=${check_sync},
    )

documentation: >-
  Linear separation, which gains where the interferer leaves part of the SOI's band or time
  clear. No form needs the SINR.


  Blind takes its statistics from the mixture as it runs. From a recording uses the interferer's
  spectrum, and is applied at the symbol rate. Both output remodulated soft symbols. The paper's
  form works on blocks of 2,560 samples and outputs the plain linear estimate.


  Ports, tags and the other options are those of the Separator.


  Waveform is one of the list, a description such as qpsk:sps=4.8,rolloff=0.35,differential=1 or
  ofdm:fft=128,prefix=16,carriers=96, or the ID of a Waveform Definition.

file_format: 1
