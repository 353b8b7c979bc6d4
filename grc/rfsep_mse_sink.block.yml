id: rfsep_mse_sink
label: MSE Sink
category: '[RF Separation]'
flags: [show_id, python]

parameters:
- id: interval
  label: Interval (samples)
  dtype: int
  default: '40960'
  hide: part

inputs:
- label: estimate
  dtype: complex
- label: truth
  dtype: complex

outputs:
- label: mse
  dtype: float
  optional: true
- domain: message
  id: mse
  optional: true

asserts:
- ${ interval >= 1 }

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
      for fixed in (interval,):
        if moves(fixed): raise ValueError(f'{id}: {fixed._param.name} cannot change while running, but {fixed} does')
    %>\
    rfsep.mse_sink(
        ${interval},
    )

documentation: >-
  The mean squared error between an estimate and the true SOI, sample n against sample n.
  Whichever is early is queued, up to 33,554,432 samples, so the truth can come straight from
  the SOI Source.


  The stream output has the MSE of each interval, as a power and not in dB. The message port has
  samples, mse, mse_db, recent_mse, and a 95% interval as low and high.

file_format: 1
