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
    <%
      # A parameter that has no callback refuses any variable that a GUI control changes.
      import re
      def moves(code): return moving & set(re.findall(r'\w+', re.sub(r"""(['"]).*?\1""", '', code)))
      moving = set()
      for one in id._param.parent_flowgraph.get_variables():
        if 'qtgui' in one.key or 'probe' in one.key or moves(one.templates.render('var_make')): moving.add(one.name)
      for fixed in (path, overwrite,):
        if moves(fixed): raise ValueError(f'{id}: {fixed._param.name} cannot change while running, but {fixed} does')
    %>\
    rfsep.sigmf_sink(
        ${path},
        ${sample_rate},
        ${frequency_hz},
        overwrite=${overwrite},
    )
  callbacks:
  - set_sample_rate(${sample_rate})
  - set_frequency_hz(${frequency_hz})

documentation: >-
  Records complex samples as a SigMF pair for "rfsep train". The samples go straight to
  NAME.incomplete, which is valid however the program ends, and becomes NAME when the flowgraph
  stops without a failure. Sample Rate and Frequency follow their variables. A radio's rx_rate and rx_freq tags overrule
  the parameters. An overflow or a retune starts a new capture, and a new rate a new pair, NAME-2.
  An existing recording is replaced only with Overwrite.

file_format: 1
