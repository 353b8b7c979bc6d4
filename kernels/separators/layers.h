// SPDX-License-Identifier: GPL-3.0-or-later
// The layers of rfsep/networks/layers.py. A filter or a matrix is a convolution too.
#pragma once

#include "../functions.h"
#include "../planes.h"

#include <vector>

//! Sizes and weights, in the order in which constructors read them. rfsep/separators/native writes
//! it.
class tape
{
    const float* d_next;

public:
    explicit tape(const float* values) : d_next(values) {}
    const float* values(int count) { return (d_next += count) - count; }
    float number() { return *d_next++; }
    int integer() { return int(number()); }

    template <typename Item>
    std::vector<Item> list()
    {
        std::vector<Item> items;
        for (int count = integer(); count; count--)
            items.emplace_back(*this);
        return items;
    }
};

struct convolution {
    int outputs, taps, inputs, dilation;
    const float *weights, *biases; // [outputs][taps][inputs], and [outputs]

    explicit convolution(tape& from)
        : outputs(from.integer()),
          taps(from.integer()),
          inputs(from.integer()),
          dilation(from.integer()),
          weights(from.values(outputs * taps * inputs)),
          biases(from.values(outputs))
    {
    }

    convolution(int outputs, int taps, int inputs, const float* weights, const float* biases)
        : outputs(outputs),
          taps(taps),
          inputs(inputs),
          dilation(1),
          weights(weights),
          biases(biases)
    {
    }

    //! One tile of out = convolution(in) + addend.
    void operator()(view in, view out, view addend = {}) const
    {
        if (in.stride > tile) // there are more rows than the CPU follows by itself
            for (int row = 0; row < inputs; row++)
                for (int ahead = 2 * tile; ahead < 3 * tile; ahead += 16)
                    __builtin_prefetch(in[row] + ahead);
        int first = 0;
        for (; first + 4 <= outputs; first += 4)
            rows<4>(first, in, out, addend);
        for (; first + 2 <= outputs; first += 2)
            rows<2>(first, in, out, addend);
        if (first < outputs)
            rows<1>(first, in, out, addend);
    }

    planes operator()(const planes& in) const
    {
        planes out(outputs, in.steps);
        out.fill([&](int step) { (*this)(in.at(step), out.at(step)); });
        return out;
    }

private:
    //! Four rows of a tile are twelve vectors, which stay in registers unless this is inlined.
    template <int count>
    __attribute__((noinline)) void rows(int first, view in, view out, view addend) const
    {
        using vector = float __attribute__((vector_size(4 * lanes), aligned(4), may_alias));
        const auto at = [](float* values) { return reinterpret_cast<vector*>(values); };
        const ptrdiff_t length = taps * inputs;
        const float* weight = weights + first * length;
        vector sums[count][3];
        for (int row = 0; row < count; row++)
            for (int v = 0; v < 3; v++)
                sums[row][v] =
                    biases[first + row] + (addend.data ? at(addend[first + row])[v] : vector{});
        for (int tap = 0; tap < taps; tap++) {
            float* x = in.data + (tap - taps / 2) * dilation;
            for (const float* end = weight + inputs; weight < end; weight++, x += in.stride) {
                const vector a = at(x)[0], b = at(x)[1], c = at(x)[2];
                for (int row = 0; row < count; row++) {
                    const float w = weight[row * length];
                    sums[row][0] += w * a, sums[row][1] += w * b, sums[row][2] += w * c;
                }
            }
        }
        for (int row = 0; row < count; row++)
            for (int v = 0; v < 3; v++)
                at(out[first + row])[v] = sums[row][v];
    }
};

struct gated {
    convolution value, gate, output;

    explicit gated(tape& from) : value(from), gate(from), output(from) {}

    planes operator()(const planes& hidden) const
    {
        planes out(hidden.rows, hidden.steps);
        const scratch values(hidden.rows), gates(hidden.rows);
        out.fill([&](int step) {
            value(hidden.at(step), values);
            gate(hidden.at(step), gates);
#pragma omp simd
            for (int n = 0; n < hidden.rows * tile; n++)
                values.data[n] = gated_by(values.data[n], gates.data[n]);
            output(values, out.at(step), hidden.at(step));
        });
        return out;
    }
};

struct summary {
    int factor;
    gated first, second;
    convolution output;

    explicit summary(tape& from) : factor(from.integer()), first(from), second(from), output(from)
    {
    }

    void add_to(planes& hidden) const
    {
        add_stretched(output(second(first(pooled(hidden, factor)))), hidden);
    }
};

//! What lies between a pass's stem and its head.
struct body {
    std::vector<gated> layers;
    std::vector<summary> summaries;

    explicit body(tape& from) : layers(from.list<gated>()), summaries(from.list<summary>()) {}

    void operator()(planes& hidden) const
    {
        for (const auto& layer : layers)
            hidden = layer(hidden);
        for (const auto& layer : summaries)
            layer.add_to(hidden);
    }
};
