// SPDX-License-Identifier: GPL-3.0-or-later
#include "bit_search.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <vector>

namespace gr::rfsep {
namespace {

//! The 64 bits from each offset, with zeros past the end.
std::vector<uint64_t> sliding_words(const uint8_t* bits, int64_t count)
{
    std::vector<uint64_t> words(count);
    uint64_t word = 0;
    for (int64_t i = count - 1; i >= 0; i--)
        words[i] = word = word << 1 | (bits[i] & 1);
    return words;
}

} // namespace

int count_errors(const uint8_t* a, const uint8_t* b, int count)
{
    int errors = 0;
    for (int i = 0; i < count; i++)
        errors += (a[i] ^ b[i]) & 1;
    return errors;
}

bool is_match(int errors, int count) { return errors < 0.5 * count - 3.5 * std::sqrt(count); }

std::optional<bit_match> find_bits(
    const uint8_t* probe, int count, const uint8_t* sequence, int64_t length, int64_t expected)
{
    if (count < 64 || length < count)
        return std::nullopt;
    const auto wanted = sliding_words(probe, count), words = sliding_words(sequence, length);
    std::optional<bit_match> best;
    for (int64_t offset = 0; offset + count <= length; offset++) {
        // Leave an offset once it runs above 7 errors in 16: chance does within a word or two.
        int surplus = -3, at = 0;
        for (; at + 64 <= count && surplus <= 0; at += 64)
            surplus += std::bitset<64>(wanted[at] ^ words[offset + at]).count() - 28;
        if (surplus > 0)
            continue;
        const int errors = count_errors(probe, sequence + offset, count);
        const auto rank = [expected](const bit_match& match) {
            return std::pair(match.errors, std::abs(match.offset - expected));
        };
        if (is_match(errors, count) && (!best || rank({ offset, errors }) < rank(*best)))
            best = { offset, errors };
    }
    return best;
}

} // namespace gr::rfsep
