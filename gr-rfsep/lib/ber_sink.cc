// SPDX-License-Identifier: GPL-3.0-or-later
#include "bit_search.h"
#include "comparing_sink.h"

#include <gnuradio/io_signature.h>
#include <gnuradio/rfsep/ber_sink.h>
#include <gnuradio/rfsep/failures.h>

#include <cmath>
#include <map>
#include <numeric>
#include <sstream>

namespace gr::rfsep {
namespace {

constexpr int block_bits = 1024; // judged at a time; this many lock up to a BER of 0.38
constexpr int prbs_period = 32767;
constexpr int search_spacing = 16; // blocks from one full search to the next, once one has failed

enum class mode { automatic, fixed, prbs };

mode parse_mode(const std::string& alignment)
{
    if (alignment == "auto")
        return mode::automatic;
    if (alignment == "fixed")
        return mode::fixed;
    if (alignment == "prbs")
        return mode::prbs;
    throw std::invalid_argument("alignment must be auto, fixed or prbs, not '" + alignment + "'");
}

/*!
 * Two periods of the PRBS as a QPSK receiver gives them, for each number of quarter turns. The
 * period is odd, so the two cover both pairings of bits. A block more follows, to save wrapping.
 */
const std::array<std::vector<uint8_t>, 4>& turned_prbs()
{
    static const auto turns = [] {
        std::array<std::vector<uint8_t>, 4> result;
        for (int i = 0; i < 2 * prbs_period + block_bits; i += 2) {
            uint8_t first = prbs15()[i % prbs_period], second = prbs15()[(i + 1) % prbs_period];
            for (auto& bits : result) {
                bits.insert(bits.end(), { first, second });
                first = !std::exchange(second, first);
            }
        }
        return result;
    }();
    return turns;
}

struct tally {
    uint64_t bits = 0, errors = 0;

    void add(const tally& other) { *this = { bits + other.bits, errors + other.errors }; }
    double ratio() const { return bits ? double(errors) / bits : unknown; }
};

class ber_sink_impl : public ber_sink, public comparing_sink<uint8_t>
{
public:
    ber_sink_impl(mode alignment, int interval, int max_delay)
        : gr::block("ber_sink",
                    io_signature::make(inputs(alignment), inputs(alignment), sizeof(uint8_t)),
                    io_signature::make(0, 1, sizeof(float))),
          comparing_sink("ber", interval),
          d_mode(alignment),
          d_max_delay(max_delay)
    {
        if (max_delay < 0 || max_delay > queue_limit / 8)
            throw std::invalid_argument("max_delay must be from 0 to 4,194,304 bits");
    }

    uint64_t bits() const override { return read(d_counts).total.bits; }
    uint64_t errors() const override { return read(d_counts).total.errors; }
    uint64_t bits_lost() const override { return read(d_counts).lost; }
    double ber() const override { return read(d_counts).total.ratio(); }
    double recent_ber() const override { return read(d_counts).recent; }
    bool locked() const override { return d_mode == mode::fixed || read(d_lock).locked; }
    int64_t delay() const override { return read(d_lock).delay; }

    std::pair<double, double> confidence_interval() const override
    {
        const auto total = read(d_counts).total;
        if (!total.bits)
            return { 0, 1 };
        const double z = 1.96, n = total.bits, centre = total.errors + z * z / 2;
        const double half = z * std::sqrt(total.errors * (1 - total.ratio()) + z * z / 4);
        return { std::max(centre - half, 0.0) / (n + z * z), (centre + half) / (n + z * z) };
    }

    std::string summary() const override
    {
        const std::lock_guard guard(d_mutex);
        if (!d_error.empty())
            return d_error;
        if (!locked() || !bits())
            return "unlocked";
        std::ostringstream text;
        text.precision(1);
        text << std::scientific << (errors() ? "BER " : "BER < ")
             << (errors() ? ber() : confidence_interval().second) << " (" << errors() << " in "
             << bits() << " bits, " << bits_lost() << " lost)";
        return text.str();
    }

    void reset() override
    {
        const std::lock_guard guard(d_mutex);
        d_counts = {};
    }

private:
    static int inputs(mode alignment) { return alignment == mode::prbs ? 1 : 2; }

    void restart() override
    {
        reset();
        d_lock = {};
        d_error.clear();
    }

    //! Stock modulators take packed bytes, of which only the lowest bit would be compared.
    void check_unpacked(unsigned port, int64_t begin, int64_t end)
    {
        const auto* items = d_queues[port].at(begin);
        if (std::accumulate(items, items + (end - begin), uint8_t(0), std::bit_or<uint8_t>()) <=
                1 ||
            !d_error.empty())
            return;
        d_error = "input " + std::to_string(port) +
                  " must be bits, one a byte, but it holds larger values. Put packed bytes "
                  "through Unpack K Bits (blocks.unpack_k_bits_bb(8)) first";
        d_logger->error("{}", d_error);
        record_failure(alias(), d_error);
        d_counts = {};
    }

    //! The bits lost before each received bit in this range, by its offset.
    std::map<int64_t, int64_t> tagged_gaps(int64_t begin, int64_t end)
    {
        static const auto key = pmt::mp("bits_lost");
        std::vector<tag_t> tags;
        std::map<int64_t, int64_t> gaps;
        get_tags_in_range(tags, 0, begin, end, key);
        for (const auto& tag : tags)
            if (pmt::is_integer(tag.value) && pmt::to_long(tag.value) > 0)
                gaps[tag.offset] += std::min(pmt::to_long(tag.value), 1L << 40);
        return gaps;
    }

    void queued(unsigned port, int64_t begin, int64_t end) override
    {
        check_unpacked(port, begin, end);
        if (port != 0)
            return;
        for (const auto& [offset, bits] : tagged_gaps(begin, end)) {
            if (offset > 0) // what went by before the first lock only sets the delay
                d_counts.lost += bits;
            if (d_mode == mode::automatic)
                d_lock.gaps[offset] = bits;
        }
    }

    /*!
     * A receiver tags a long gap before it is over. Its reference must be let go of meanwhile, or
     * the full queue would stop the source that the receiver needs in order to lock again.
     */
    void follow_open_gap()
    {
        auto& [received, reference] = d_queues;
        if (reference.end() - reference.begin() < queue_limit / 2)
            return;
        const int64_t next = received.end(), bits = tagged_gaps(next, next + 1)[next];
        if (bits < queue_limit / 4)
            return;
        d_counts.lost += next - received.begin();
        received.drop_before(next);
        reference.drop_before(next - d_lock.delay + bits - d_max_delay);
    }

    //! Moves the expected delay past the gaps that begin in this block, which may be long ones.
    void cross_gaps(int64_t at)
    {
        auto& gaps = d_lock.gaps;
        for (; !gaps.empty() && gaps.begin()->first < at + block_bits / 2;
             gaps.erase(gaps.begin())) {
            d_lock.delay -= gaps.begin()->second;
            d_lock.locked = false;
            d_lock.failures = 0;
        }
        if (d_mode == mode::automatic)
            d_queues[1].drop_before(at - d_lock.delay - d_max_delay);
    }

    bool compare() override
    {
        if (!d_error.empty())
            return true;
        auto& [received, reference] = d_queues;
        while (true) {
            cross_gaps(received.begin());
            const int64_t at = received.begin(), in_reference = at - d_lock.delay;
            int64_t count = std::min<int64_t>(received.end() - at, block_bits);
            if (count == 0 || (count < block_bits && !received.ended && d_mode != mode::fixed)) {
                if (d_mode == mode::automatic)
                    follow_open_gap();
                return received.ended;
            }
            if (d_mode == mode::fixed)
                count = std::min({ count, reference.end() - at, d_interval - d_counts.seen });
            if (d_mode == mode::automatic) {
                const int64_t ahead = d_lock.locked ? 0 : d_max_delay;
                if (reference.end() < in_reference + count + ahead && !reference.ended)
                    return false;
                if (d_lock.locked)
                    count = std::min(count, reference.end() - in_reference);
                else if (reference.end() <= in_reference - d_max_delay)
                    return true;
            }
            if (count <= 0)
                return reference.ended;
            if (!judge(at, count))
                continue;
            received.drop_before(at + count);
            if (d_mode == mode::fixed)
                reference.drop_before(at + count);
            if ((d_counts.seen += count) >= d_interval) {
                d_counts.seen %= d_interval;
                d_counts.recent = std::exchange(d_counts.interval, {}).ratio();
                end_interval(d_counts.recent);
            }
        }
    }

    //! Counts one block. False if lock was lost on it, and it should be looked at again.
    bool judge(int64_t at, int count)
    {
        auto errors = errors_as_aligned(at, count);
        if (d_lock.locked && errors && count == block_bits && *errors > 0.44 * count) {
            d_lock.locked = false;
            d_lock.failures = 0;
            return false;
        }
        // A wrong quarter turn matches half of the bits at some delay, for a BER of 0.25.
        if (d_mode == mode::prbs && d_lock.locked && *errors > count / 6 && search_is_due() &&
            search_prbs(at, count, *errors))
            errors = errors_as_aligned(at, count);
        if (!locked()) {
            if (errors && is_match(*errors, count)) {
                // Back at the same alignment: the gap was a burst of real errors, not a slip.
                d_counts.lost -= d_counts.gap.bits;
                d_counts.total.add(d_counts.gap);
                d_counts.interval.add(d_counts.gap);
            } else if (search_is_due() && search(at, count)) {
                errors = errors_as_aligned(at, count);
            } else {
                d_counts.lost += count;
                if (errors && d_lock.ever)
                    d_counts.gap.add({ uint64_t(count), uint64_t(*errors) });
                return true;
            }
            d_counts.gap = {};
            d_lock.locked = d_lock.ever = true;
        }
        d_counts.total.add({ uint64_t(count), uint64_t(*errors) });
        d_counts.interval.add({ uint64_t(count), uint64_t(*errors) });
        return true;
    }

    bool search_is_due()
    {
        const uint64_t failures = d_lock.failures++;
        return failures < 4 || failures % search_spacing == 0;
    }

    std::optional<int> errors_as_aligned(int64_t at, int count) const
    {
        const auto& [received, reference] = d_queues;
        const int64_t offset = at - d_lock.delay;
        if (d_mode == mode::prbs) {
            const auto& bits = turned_prbs()[d_lock.turns];
            return count_errors(received.at(at), &bits[offset % (2 * prbs_period)], count);
        }
        if (offset < reference.begin() || offset + count > reference.end())
            return std::nullopt;
        return count_errors(received.at(at), reference.at(offset), count);
    }

    //! Takes the best delay and turn of all, if that has fewer errors than `to_beat`.
    bool search_prbs(int64_t at, int count, int to_beat)
    {
        int fewest = to_beat;
        for (int turns = 0; turns < 4; turns++) {
            const auto& bits = turned_prbs()[turns];
            const auto match = find_bits(d_queues[0].at(at), count, bits.data(), bits.size(), 0);
            if (match && match->errors < fewest) {
                fewest = match->errors;
                d_lock.delay = at - match->offset;
                d_lock.turns = turns;
            }
        }
        return fewest < to_beat;
    }

    bool search(int64_t at, int count)
    {
        if (d_mode == mode::prbs)
            return search_prbs(at, count, count);
        const auto& [received, reference] = d_queues;
        const int64_t first = reference.begin(), expected = at - d_lock.delay;
        const int64_t length = std::min(reference.end(), expected + d_max_delay + count) - first;
        auto match =
            find_bits(received.at(at), count, reference.at(first), length, expected - first);
        if (match)
            d_lock.delay = at - (first + match->offset);
        return match.has_value();
    }

    pmt::pmt_t figures() const override
    {
        const auto [low, high] = confidence_interval();
        return dictionary({ { "locked", pmt::from_bool(locked()) },
                            { "bits", pmt::from_uint64(bits()) },
                            { "errors", pmt::from_uint64(errors()) },
                            { "bits_lost", pmt::from_uint64(bits_lost()) },
                            { "ber", pmt::from_double(ber()) },
                            { "recent_ber", pmt::from_double(recent_ber()) },
                            { "low", pmt::from_double(low) },
                            { "high", pmt::from_double(high) },
                            { "delay", pmt::from_long(delay()) } });
    }

    const mode d_mode;
    const int64_t d_max_delay;
    std::string d_error;

    struct counts {
        tally total, interval, gap;
        uint64_t lost = 0;
        int64_t seen = 0; // received bits in this interval, locked or not
        double recent = unknown;
    } d_counts;

    struct lock {
        bool locked = false, ever = false;
        int64_t delay = 0;
        int turns = 0;
        uint64_t failures = 0;
        std::map<int64_t, int64_t> gaps; // bits lost, by the offset of the bit after them
    } d_lock;
};

} // namespace

const std::vector<uint8_t>& prbs15()
{
    static const auto sequence = [] {
        std::vector<uint8_t> bits(prbs_period, 1);
        for (int i = 15; i < prbs_period; i++)
            bits[i] = bits[i - 14] ^ bits[i - 15];
        return bits;
    }();
    return sequence;
}

ber_sink::sptr ber_sink::make(const std::string& alignment, int interval, int max_delay)
{
    return gnuradio::make_block_sptr<ber_sink_impl>(parse_mode(alignment), interval, max_delay);
}

} // namespace gr::rfsep
