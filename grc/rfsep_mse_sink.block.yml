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
