id: rfsep_sigmf_sink
label: SigMF Recorder
category: '[RF Separation]'
flags: [python]

parameters:
- id: path
  label: File
  dtype: file_save
  default: ''
- id: sample_rate
  label: Sample Rate (Hz)
  dtype: real
  default: 'samp_rate'
- id: frequency_hz
  label: Frequency (Hz)
  dtype: real
  default: '0'
- id: overwrite
  label: Overwrite
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['No', 'Yes']
  hide: part

inputs:
- label: in
  dtype: complex

asserts:
- ${ len(path) > 0 }
- ${ sample_rate > 0 }

templates:
  imports: from gnuradio import rfsep
  make: |-
    rfsep.sigmf_sink(
        ${path},
        ${sample_rate},
        ${frequency_hz},
        overwrite=${overwrite},
    )

documentation: >-
  Records complex samples as a SigMF pair for "rfsep train". The pair appears when the flowgraph
  stops, as NAME.incomplete if the flowgraph failed. A radio's rx_rate and rx_freq tags overrule
  the parameters. An overflow or a retune starts a new capture, and a new rate a new pair, NAME-2.
  An existing recording is replaced only with Overwrite.

file_format: 1
