id: rfsep_separator
label: Separator
category: '[RF Separation]'
flags: [python]

parameters:
- id: method
  label: Method
  dtype: string
  default: 'auto'
  options: ['auto', 'general', 'fast', 'unet', 'wavenet', 'lmmse', 'none', 'file']
  option_labels: ['auto', 'general', 'fast', 'unet', 'wavenet', 'Blind LMMSE', 'None', 'Model file']
- id: model
  label: Model File
  dtype: file_open
  default: ''
  hide: ${ 'none' if method == 'file' else 'all' }
- id: soi
  label: Waveform
  dtype: string
  default: 'qpsk'
  options: ['qpsk', 'ofdm', 'qpsk2', 'qam16', 'bpsk:sps=8,rolloff=0.35']
  option_labels: ['QPSK', 'OFDM', 'QPSK, 4 samples a symbol', '16-QAM', 'bpsk:sps=8,rolloff=0.35']
- id: device
  label: Device
  dtype: string
  default: 'auto'
  options: ['auto', 'cpu', 'cuda']
  option_labels: ['Auto', 'CPU', 'CUDA']
  hide: part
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
- domain: message
  id: method
  optional: true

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
- ${ method not in ('fast', 'unet', 'wavenet') or soi in ('qpsk', 'ofdm') }
- ${ method != 'file' or len(model) > 0 }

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
      for fixed in (soi, device, ports, frames, live, window, batch, threads, check_sync,):
        if moves(fixed): raise ValueError(f'{id}: {fixed._param.name} cannot change while running, but {fixed} does')
    %>\
    rfsep.separator(
        ${model} if ${method} == 'file' else ${method},
        ${soi},
        device=${device},
        frames=${frames},
        live=${live},
        window=${window},
        batch=${batch},
        threads=${threads},
        check_sync=${check_sync},
    )
  callbacks:
  - set_method(${model} if ${method} == 'file' else ${method})

documentation: >-
  Estimates the SOI in a mixture. Output sample n estimates input sample n, and tags stay on
  their samples. The SOI must be synchronised and at its nominal power, as in a simulation; if
  it is found elsewhere, the flowgraph stops with an error. For a radio's samples, use the
  Receiver.


  Method auto finds out what the interferer is. It subtracts OFDM, PSK, QAM and periodic signals,
  and leaves all else to the network "general". The others are shipped models, or any ONNX file
  such as "rfsep train" writes. The method can change while
  running, from a variable or by a message holding its name or path. Device Auto uses CUDA if
  it is faster, and the log names the provider in use.


  LLRs are positive for bit 1, as gr-fec expects. The interference output is the input less the
  estimate.


  In a stream, windows overlap so that no seam shows; a shorter Window (in samples) lowers
  latency and speed. Independent frames is the RF Challenge's protocol.


  With a radio as the source, windows that there is no time for come out as zeros, tagged "shed"
  with their length, so that the radio never stalls. The status port reports samples_per_second,
  real_time_factor, latency_s, shed_windows, bad_samples and the interferer that auto has found,
  four times a second.


  Waveform is one of the list, a description such as qpsk:sps=4.8,rolloff=0.35,differential=1 or
  ofdm:fft=128,prefix=16,carriers=96, or the ID of a Waveform Definition.

file_format: 1
