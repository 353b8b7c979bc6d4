// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cstdint>
#include <optional>

namespace gr::rfsep {

//! Differences in the lowest bit of each byte.
int count_errors(const uint8_t* a, const uint8_t* b, int count);

//! Whether so few errors are more than seven standard deviations better than chance.
bool is_match(int errors, int count);

struct bit_match {
    int64_t offset;
    int errors;
};

/*!
 * \brief Where `probe` matches `sequence` best, if it matches anywhere.
 *
 * Of equal matches, as a repeating pattern has, the nearest to `expected` wins.
 */
std::optional<bit_match> find_bits(
    const uint8_t* probe, int count, const uint8_t* sequence, int64_t length, int64_t expected);

} // namespace gr::rfsep
