id: rfsep_receiver
label: Receiver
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
- id: sample_rate
  label: Sample Rate (Hz)
  dtype: real
  default: 'samp_rate'
- id: waveform_rate
  label: Waveform Rate (Hz)
  dtype: real
  default: '0'
  hide: ${ 'none' if waveform_rate else 'part' }
- id: offset
  label: Offset (Hz)
  dtype: real
  default: '0'
  hide: ${ 'none' if offset else 'part' }
- id: search
  label: Search (Hz, 0 for 4%)
  dtype: real
  default: '0'
  hide: ${ 'none' if search else 'part' }
- id: invert
  label: Spectrum
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['Upright', 'Inverted']
  hide: ${ 'none' if invert else 'part' }
- id: packets
  label: Packets
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['No', 'Yes']
  hide: ${ 'none' if packets else 'part' }
- id: ports
  label: Outputs
  dtype: int
  default: '2'
  options: ['1', '2', '3', '4']
  option_labels: ['SOI', 'SOI, bits', 'SOI, bits, symbols', 'SOI, bits, symbols, LLRs']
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
  default: '40960'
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
- domain: message
  id: method
  optional: true
- domain: message
  id: offset
  optional: true

outputs:
- label: soi
  dtype: complex
- label: bits
  dtype: byte
  hide: ${ ports < 2 }
- label: symbols
  dtype: complex
  hide: ${ ports < 3 }
- label: llr
  dtype: float
  hide: ${ ports < 4 }
- domain: message
  id: status
  optional: true
- domain: message
  id: pdus
  optional: true

asserts:
- ${ str(soi).partition(':')[0].strip().lower() in ('bpsk', 'qpsk', 'qpsk2', '8psk', 'qam16', 'ofdm', 'custom') }
- ${ method not in ('fast', 'unet', 'wavenet') or soi in ('qpsk', 'ofdm') }
- ${ method != 'file' or len(model) > 0 }
- ${ sample_rate >= 0 and waveform_rate >= 0 }
- ${ sample_rate > 0 or waveform_rate == 0 }
- ${ 2 * abs(offset) <= sample_rate and 0 <= 2 * search <= sample_rate }
- ${ 5120 <= window <= 2097152 }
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
      for fixed in (soi, waveform_rate, packets, ports, live, device, window, threads,):
        if moves(fixed): raise ValueError(f'{id}: {fixed._param.name} cannot change while running, but {fixed} does')
    %>\
    rfsep.receiver(
        ${model} if ${method} == 'file' else ${method},
        ${soi},
        packets=${packets},
        sample_rate=${sample_rate},
        waveform_rate=${waveform_rate},
        offset=${offset},
        search=${search},
        invert=${invert},
        live=${live},
        device=${device},
        window=${window},
        threads=${threads},
    )
  callbacks:
  - set_method(${model} if ${method} == 'file' else ${method})
  - set_sample_rate(${sample_rate})
  - set_offset(${offset})
  - set_search(${search})
  - set_invert(${invert})

documentation: >-
  Takes a radio's samples at any gain, timing and phase, continuous or in bursts, and runs a
  separator inside its tracking loops. Nothing comes out while it is unlocked, and if it never
  locks it logs the likely cause.


  It acquires the carrier within Offset +/- Search. A Search of 0 is 4% of the waveform's sample
  rate: 80 kHz at 2 MS/s. The sample clock may be 50 ppm out. Offset also follows messages.


  Waveform Rate is the rate at which the SOI was sent; 0 means the Sample Rate set here. A radio's
  rx_rate tag overrules the input's rate, which is then resampled. The outputs are at the waveform's rate.


  Packets and PRBS-15 resolve the phase ambiguity (90 degrees for QPSK) and show an inverted
  spectrum. With other data, use a differential waveform, and set Spectrum yourself. With Packets,
  the LLR and bits outputs carry payloads only, and payloads whose CRC holds go to the pdus port.
  LLRs are positive for bit 1.


  Tags: "lock" where lock begins; "sync" on each window, with cfo, cfo_hz, clock_ppm, sinr_db
  and input_offset; "bits_lost" after a gap; and "rx_time", corrected for its item. The status port
  has the same estimates, "locked" and "interferer".


  With a radio as the source, windows that there is no time for come out as zeros, tagged "shed"
  with their length, so that the radio never stalls. A new lock follows. The status port reports samples_per_second,
  real_time_factor, latency_s, shed_windows and bad_samples four times a second.

file_format: 1
