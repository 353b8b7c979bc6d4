id: variable_rfsep_waveform
label: Waveform Definition
category: '[RF Separation]'
flags: [show_id, python]

parameters:
- id: constellation
  label: Constellation
  dtype: raw
- id: differential
  label: Differential Encoding
  dtype: bool
  default: 'True'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
- id: samples_per_symbol
  label: Samples/Symbol
  dtype: real
  default: '2'
- id: excess_bw
  label: Excess BW
  dtype: real
  default: '0.35'

value: ${ str(rfsep.waveform(constellation, differential, samples_per_symbol, excess_bw)) }

asserts:
- ${ 2 <= samples_per_symbol <= 64 }
- ${ 0 < excess_bw <= 1 }

templates:
  imports: from gnuradio import rfsep
  var_make: |-
    self.${id} = ${id} = str(rfsep.waveform(${constellation}, ${differential}, ${samples_per_symbol}, ${excess_bw}))

documentation: >-
  Describes what a Constellation Modulator with the same parameters sends. Type this block's ID as
  the Waveform of any other RF Separation block.


  The Separator and the Matched Filter expect the signal at unit power, with its first symbol in
  the middle of the first symbol period. The modulator gives that timing with Truncate Filter
  Transient, at an even number of samples a symbol. Its QPSK and DQPSK have an amplitude of 2.

file_format: 1
