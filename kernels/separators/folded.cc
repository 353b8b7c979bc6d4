// SPDX-License-Identifier: GPL-3.0-or-later
// The LMMSE separators and the folded network. rfsep/networks/folded.py and passes.py explain.
#include "linear.h"
#include "residual.h"

namespace {

//! What each pass takes and hands on.
struct state {
    planes llr, hidden;
    bool is_first;

    //! One tile of what the stem adds to.
    view carried(int step) const { return is_first ? view() : hidden.at(step); }
};

planes less_soi(const planes& mixture, const planes& soft, const modem& modem)
{
    planes rest = refold(modem.modulate(soft), mixture.rows);
    set(rest, [&](int row, int n) { return mixture[row][n] - rest[row][n]; });
    return rest;
}

void single_carrier_pass(tape& from, const planes& mixture, const modem& modem, state& now)
{
    const convolution stem(from);
    const body layers(from);
    const convolution head(from);

    const planes soft = soft_symbols(now.llr), rest = less_soi(mixture, soft, modem);
    const residual seen(rest);
    const scratch features(stem.inputs), out(head.outputs);
    const view levels = features.from(4 * seen.fold), decisions = features.from(stem.inputs - 4);
    now.hidden.fill([&](int step) {
        seen.views(step, features);
        seen.levels(step, levels);
        for (int row = 0; row < 2; row++)
            ACROSS_TILE (n) {
                decisions[row][n] = soft[row][step + n];
                decisions[2 + row][n] = 0.1f * now.llr[row][step + n];
            }
        stem(features, now.hidden.at(step), now.carried(step));
    });
    layers(now.hidden);
    now.llr.fill([&](int step) {
        const view llr = now.llr.at(step);
        head(now.hidden.at(step), out);
        for (int row = 0; row < 2; row++)
            ACROSS_TILE (n)
                llr[row][n] =
                    clipped(llr[row][n] * (1 + out[row][n]) + 4 * out[2 + row][n], max_llr);
    });
}

void multicarrier_pass(tape& from, const planes& mixture, const modem& modem, state& now)
{
    const bool subtracts = from.integer();
    const auto confidence = from.list<convolution>(); // one or none
    const convolution stem(from);                     // of the levels, and then of any views
    const body layers(from);
    const convolution head(from);     // to the views' weights, and then to any waveform of its own
    const convolution read_out(from); // to the gains of the LLRs, the evidence and the soft symbols

    const planes soft = soft_symbols(now.llr);
    const planes rest = subtracts ? less_soi(mixture, soft, modem) : planes(0, 0);
    const residual seen(subtracts ? rest : mixture);
    const scratch features(stem.inputs);
    now.hidden.fill([&](int step) {
        seen.levels(step, features);
        if (stem.inputs > residual::level_count)
            seen.views(step, features.from(residual::level_count));
        stem(features, now.hidden.at(step), now.carried(step));
    });
    for (const auto& layer : confidence)
        add_stretched(
            layer(like(soft, [&](int row, int n) { return soft[row][n] * soft[row][n]; })),
            now.hidden);
    layers(now.hidden);

    planes wave(mixture.rows, mixture.steps);
    const scratch out(2 + wave.rows), gains(3 * soft.rows);
    std::fill_n(out.data, (2 + wave.rows) * tile, 0);
    std::fill_n(gains.data, 3 * soft.rows * tile, 0);
    wave.fill([&](int step) {
        head(now.hidden.at(step), out);
        seen.mix(step, out, out.from(2), wave.at(step));
    });
    const planes evidence = modem.demodulate(refold(std::move(wave), 2 * modem.period));
    const planes periods = pooled(now.hidden, mixture.steps / soft.steps);
    const view keep = gains, add = keep.from(soft.rows), feed_back = add.from(soft.rows);
    now.llr.fill([&](int step) {
        const view llr = now.llr.at(step);
        read_out(periods.at(step), gains);
        for (int row = 0; row < soft.rows; row++)
            ACROSS_TILE (n) {
                const float news =
                    evidence[row][step + n] * add[row][n] + soft[row][step + n] * feed_back[row][n];
                llr[row][n] = clipped(llr[row][n] * keep[row][n] + news, max_llr);
            }
    });
}

} // namespace

//! The blind linear stage, and then the tape's passes, of which `lmmse` has none.
KERNEL void folded(const float* model, const float* mixture, int64_t count, float* soi, float* llr)
{
    tape from(model);
    const linear_stage stage(from);
    const modem& modem = *stage.modem;
    const int passes = from.integer(), step = from.integer(), channels = from.integer();

    planes folded = fold(mixture, 2 * modem.period, count / modem.period);
    state now{ stage.detect(mixture, folded), planes(channels, count / step), true };
    if (step != modem.period)
        folded = fold(mixture, 2 * step, count / step);
    for (int pass = 0; pass < passes; pass++, now.is_first = false)
        (modem.carriers == 1 ? single_carrier_pass : multicarrier_pass)(from, folded, modem, now);
    stage.write(now.llr, soi, llr);
}

//! The linear stage, with a convolution of the periods for its equaliser.
KERNEL void equalised(const float* model,
                      const float* filter,
                      const float* mixture,
                      int64_t count,
                      float* soi,
                      float* llr)
{
    tape from(model), taps(filter);
    const linear_stage stage(from);
    const planes periods = fold(mixture, 2 * stage.modem->period, count / stage.modem->period);
    stage.write(stage.llr(periods, convolution(taps)(periods)), soi, llr);
}
