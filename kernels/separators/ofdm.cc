// SPDX-License-Identifier: GPL-3.0-or-later
// The OFDM modem by itself, on whole periods.
#include "modems.h"

KERNEL void modulate_periods(const float* model, const float* symbols, int64_t periods, float* out)
{
    tape from(model);
    const auto modem = read_modem(from);
    unfold(modem->modulate(fold(symbols, 2 * modem->carriers, periods)), out);
}

KERNEL void demodulate_periods(const float* model, const float* in, int64_t periods, float* symbols)
{
    tape from(model);
    const auto modem = read_modem(from);
    unfold(modem->demodulate(fold(in, 2 * modem->period, periods)), symbols);
}
