// SPDX-License-Identifier: GPL-3.0-or-later
// One pass of the unrolled detector's network. rfsep/networks/unrolled.py explains.
#include "layers.h"
#include "residual.h"

namespace {

constexpr int step_samples = 16, image_cell = 4, image_rows = 2 * step_samples / image_cell;

void coherence(view image, float* out)
{
    float real[tile] = {}, imag[tile] = {};
    for (int row = 0; row < image_rows; row += 2)
        ACROSS_TILE (n)
            real[n] += image[row][n], imag[n] += image[row + 1][n];
    ACROSS_TILE (n)
        out[n] = (real[n] * real[n] + imag[n] * imag[n]) * (4.0f / (image_rows * image_rows));
}

void copy(view in, view out, int rows, int steps)
{
    for (int row = 0; row < rows; row++)
        if (steps == tile) // whole vectors, and no call
            std::memcpy(out[row], in[row], sizeof(float) * tile);
        else
            std::copy_n(in[row], steps, out[row]);
}

} // namespace

//! `features` and `gains` have rows of `steps`. Those of `hidden` are a tile longer, or more.
KERNEL void unrolled_pass(const float* model,
                          int64_t steps,
                          const float* rest,
                          float* features,
                          float* hidden,
                          int64_t stride,
                          float* wave,
                          float* image,
                          float* gains)
{
    tape from(model);
    const convolution stem(from);
    const body layers(from);
    const convolution head(from); // to a waveform of its own, the views' weights and the gains

    const planes pairs = fold(rest, 2 * step_samples, steps);
    const residual seen(pairs);
    const scratch in(stem.inputs), out(head.outputs), cells(image_rows);
    const int levels = 2 * pairs.rows, told = levels + residual::level_count + 1;
    planes state(stem.outputs, steps);
    const view carried{ hidden, stride };
    state.fill([&](int step) {
        const int count = std::min<int>(tile, steps - step);
        seen.views(step, in);
        seen.levels(step, in.from(levels));
        seen.image(step, image_cell, cells);
        coherence(cells, in[told - 1]);
        transpose(cells, { image + step * image_rows, image_rows }, image_rows, count);
        std::fill_n(in[told], (stem.inputs - told) * tile, 0);
        copy({ features + step, steps }, in.from(told), stem.inputs - told, count);
        stem(in, state.at(step), carried.at(step));
    });
    layers(state);
    for (int step = 0; step < steps; step += tile) {
        const int count = std::min<int>(tile, steps - step), first_gain = pairs.rows + 2;
        head(state.at(step), out);
        copy(state.at(step), carried.at(step), state.rows, tile);
        seen.mix(step, out.from(pairs.rows), out, out);
        transpose(out, { wave + step * pairs.rows, pairs.rows }, pairs.rows, count);
        copy(out.from(first_gain), { gains + step, steps }, head.outputs - first_gain, count);
    }
}
