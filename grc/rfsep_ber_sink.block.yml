id: rfsep_ber_sink
label: BER Sink
category: '[RF Separation]'
flags: [show_id, python]

parameters:
- id: alignment
  label: Alignment
  dtype: string
  default: 'auto'
  options: ['auto', 'fixed', 'prbs']
  option_labels: ['Find the delay', 'Fixed', 'PRBS-15, no reference']
- id: interval
  label: Interval (bits)
  dtype: int
  default: '100000'
  hide: part
- id: max_delay
  label: Largest Delay (bits)
  dtype: int
  default: '65536'
  hide: ${ 'part' if alignment == 'auto' else 'all' }

inputs:
- label: bits
  dtype: byte
- label: ref
  dtype: byte
  hide: ${ alignment == 'prbs' }

outputs:
- label: ber
  dtype: float
  optional: true
- domain: message
  id: ber
  optional: true

asserts:
- ${ alignment in ('auto', 'fixed', 'prbs') }
- ${ interval >= 1 }
- ${ 0 <= max_delay <= 4194304 }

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
      for fixed in (alignment, interval, max_delay,):
        if moves(fixed): raise ValueError(f'{id}: {fixed._param.name} cannot change while running, but {fixed} does')
    %>\
    rfsep.ber_sink(
        ${alignment},
        ${interval},
        ${max_delay},
    )

documentation: >-
  Counts bit errors exactly. Inputs are one bit a byte. Whichever is early is queued, up to
  33,554,432 bits, so the reference can come straight from the SOI Source.


  Find the delay locks by itself up to a BER of about 0.38, follows slips, and otherwise reports
  "unlocked". Fixed compares bit n with bit n, for measurements where the BER is truly near 0.5.
  PRBS-15 needs no reference, and allows for QPSK's phase ambiguity.


  The stream output has the BER of each interval, or NaN while unlocked. The message port has
  locked, bits, errors, bits_lost, ber, recent_ber, delay, and a 95% interval as low and high.
  Its summary() is a line of text for a Qt label.

file_format: 1
