// SPDX-License-Identifier: GPL-3.0-or-later
// A sparse impulse response by Bayesian least squares. Response in rfsep/dsp/estimation.py
// explains.
#include "simd.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace {

using number = std::complex<double>;
using doubles = double __attribute__((vector_size(sizeof(floats))));

constexpr size_t most_taps = 128;
constexpr double significant = 6; // a new tap's power over its noise; chance: 1 delay in 400
constexpr double kept = 0.3;      // and that of a tap which is there already
constexpr double loading = 3e-6;  // of the diagonal, for the bins that say nothing

constexpr int span = lanes; // numbers that are summed at once, and so may be read beyond an end

struct term {
    number factor;
    const number* values;
};

//! to[n] -= the sum of factor * values[n].
void subtract(number* to, const std::vector<term>& terms, int64_t count)
{
    for (int64_t first = 0; first < count; first += span) {
        doubles sums[2][4] = {};
        for (const auto& [factor, values] : terms)
#pragma GCC unroll 4
            for (int v = 0; v < 4; v++) {
                const auto in = bits_as<doubles>(load(values + first + v * span / 4));
                sums[0][v] += factor.real() * in, sums[1][v] += factor.imag() * in;
            }
        number by_real[span], by_imag[span];
        std::memcpy(static_cast<void*>(by_real), sums[0], sizeof by_real);
        std::memcpy(static_cast<void*>(by_imag), sums[1], sizeof by_imag);
        for (int n = 0; n < span && first + n < count; n++)
            to[first + n] -= by_real[n] + number(-by_imag[n].imag(), by_imag[n].real());
    }
}

/*!
 * \brief Gaussian elimination of a Hermitian system, of which only the upper triangle is used.
 * \param rows [size][size + 1], each with its right-hand side last
 * \return zeros if it is not positive definite
 */
std::vector<number> solved(std::vector<number>& rows, int64_t size)
{
    const auto row = [&](int64_t i) { return &rows[i * (size + 1)]; };
    std::vector<number> solution(size);
    std::vector<double> inverse(size);
    std::vector<term> terms;
    for (int64_t i = 0; i < size; i++) {
        terms.resize(i);
        for (int64_t k = 0; k < i; k++)
            terms[k] = { std::conj(row(k)[i]) * inverse[k], row(k) + i };
        subtract(row(i) + i, terms, size + 1 - i);
        if (!(row(i)[i].real() > 0))
            return solution;
        inverse[i] = 1 / row(i)[i].real();
    }
    for (int64_t i = size - 1; i >= 0; i--) {
        const number known =
            std::inner_product(row(i) + i + 1, row(i) + size, solution.begin() + i + 1, number());
        solution[i] = (row(i)[size] - known) * inverse[i];
    }
    return solution;
}

} // namespace

/*!
 * \param heard [count]: the correlation of what was received with what was sent, at each delay
 * \param lags [2 count - 1]: the autocorrelation of what was sent, with lag 0 in the middle
 * \param taps [count]: the last estimate, and then the new one
 */
KERNEL void
fit_taps(const number* heard, const number* lags, int64_t count, int64_t rounds, number* taps)
{
    std::vector<number> padded(2 * count + span);
    std::copy_n(lags, 2 * count - 1, padded.begin());
    const number* lag = &padded[count - 1];
    const double total = lag->real() + 1e-20;
    const auto strength = [&](int64_t n) { return n < 0 || n == count ? 0 : std::norm(taps[n]); };
    while (rounds--) {
        std::vector<number> missed(heard, heard + count);
        std::vector<term> terms;
        for (int64_t n = 0; n < count; n++)
            if (strength(n))
                terms.push_back({ taps[n], lag - n });
        subtract(missed.data(), terms, count);

        // Each tap's prior variance is from the power delay profile, and from what that misses.
        std::vector<double> prior(count);
        std::vector<int64_t> chosen;
        for (int64_t n = 0; n < count; n++) {
            prior[n] = 0.8 * strength(n) + 0.1 * (strength(n - 1) + strength(n + 1)) +
                       std::max(std::norm(missed[n]) / total - significant, 0.0) / total;
            if (prior[n] * total > kept)
                chosen.push_back(n);
        }
        std::sort(
            chosen.begin(), chosen.end(), [&](auto a, auto b) { return prior[a] > prior[b]; });
        const int64_t size = std::min(chosen.size(), most_taps);

        std::vector<number> rows(size * (size + 1) + span);
        for (int64_t i = 0; i < size; i++) {
            number* row = &rows[i * (size + 1)];
            for (int64_t j = i; j < size; j++)
                row[j] = lag[chosen[i] - chosen[j]];
            row[i] += 1 / prior[chosen[i]] + loading * total, row[size] = heard[chosen[i]];
        }
        const auto solution = solved(rows, size);
        std::fill_n(taps, count, 0);
        for (int64_t i = 0; i < size; i++)
            taps[chosen[i]] = solution[i];
    }
}
