"""An OFDM interferer: `timing` finds its symbols, `demodulator` decides them, `model` iterates."""
