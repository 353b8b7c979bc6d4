// SPDX-License-Identifier: GPL-3.0-or-later
#include "comparing_sink.h"

#include <gnuradio/io_signature.h>
#include <gnuradio/rfsep/mse_sink.h>
#include <volk/volk.h>

#include <cmath>

namespace gr::rfsep {
namespace {

class mse_sink_impl : public mse_sink, public comparing_sink<gr_complex>
{
public:
    explicit mse_sink_impl(int interval)
        : gr::block("mse_sink",
                    io_signature::make(2, 2, sizeof(gr_complex)),
                    io_signature::make(0, 1, sizeof(float))),
          comparing_sink("mse", interval)
    {
    }

    uint64_t samples() const override { return read(d_totals).samples; }
    double mse_db() const override { return 10 * std::log10(mse()); }
    double recent_mse() const override { return read(d_totals).recent; }

    double mse() const override
    {
        const auto now = read(d_totals);
        return now.samples ? now.energy / now.samples : unknown;
    }

    std::pair<double, double> confidence_interval() const override
    {
        const auto now = read(d_totals);
        const double count = now.samples / d_interval;
        if (count < 2)
            return { unknown, unknown };
        const double mean = (now.energy - now.interval_energy) / (count * d_interval);
        const double scatter = std::max(now.squared_figures / count - mean * mean, 0.0);
        const double half = 1.96 * std::sqrt(scatter / (count - 1));
        return { std::max(mean - half, 0.0), mean + half };
    }

    void reset() override
    {
        const std::lock_guard guard(d_mutex);
        d_totals = {};
    }

private:
    void restart() override { reset(); }

    bool compare() override
    {
        auto& [estimate, truth] = d_queues;
        const int64_t end = std::min(estimate.end(), truth.end());
        for (int64_t at = estimate.begin(); at < end;) {
            const int64_t to_interval = d_interval - d_totals.samples % d_interval;
            const int count = std::min({ end - at, to_interval, run_length });
            add(squared_error(estimate.at(at), truth.at(at), count), count);
            at += count;
        }
        estimate.drop_before(end);
        truth.drop_before(end);
        return (estimate.ended && estimate.end() == end) || (truth.ended && truth.end() == end);
    }

    float squared_error(const gr_complex* a, const gr_complex* b, int count)
    {
        float energy;
        volk_32f_x2_subtract_32f(d_difference.data(),
                                 reinterpret_cast<const float*>(a),
                                 reinterpret_cast<const float*>(b),
                                 2 * count);
        volk_32f_x2_dot_prod_32f(&energy, d_difference.data(), d_difference.data(), 2 * count);
        return energy;
    }

    void add(double energy, int count)
    {
        d_totals.samples += count;
        d_totals.energy += energy;
        d_totals.interval_energy += energy;
        if (d_totals.samples % d_interval == 0) {
            d_totals.recent = std::exchange(d_totals.interval_energy, 0) / d_interval;
            d_totals.squared_figures += d_totals.recent * d_totals.recent;
            end_interval(d_totals.recent);
        }
    }

    pmt::pmt_t figures() const override
    {
        const auto [low, high] = confidence_interval();
        return dictionary({ { "samples", pmt::from_uint64(samples()) },
                            { "mse", pmt::from_double(mse()) },
                            { "mse_db", pmt::from_double(mse_db()) },
                            { "recent_mse", pmt::from_double(recent_mse()) },
                            { "low", pmt::from_double(low) },
                            { "high", pmt::from_double(high) } });
    }

    struct totals {
        uint64_t samples = 0;
        double energy = 0, interval_energy = 0, squared_figures = 0, recent = unknown;
    } d_totals;

    static constexpr int64_t run_length = 1024; // short enough to sum in float
    std::array<float, 2 * run_length> d_difference;
};

} // namespace

mse_sink::sptr mse_sink::make(int interval)
{
    return gnuradio::make_block_sptr<mse_sink_impl>(interval);
}

} // namespace gr::rfsep
