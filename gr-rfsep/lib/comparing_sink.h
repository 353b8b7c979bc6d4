// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/block.h>
#include <gnuradio/block_detail.h>
#include <gnuradio/rfsep/stream_end.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <deque>
#include <limits>
#include <mutex>
#include <utility>

namespace gr::rfsep {

constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

inline pmt::pmt_t dictionary(std::initializer_list<std::pair<const char*, pmt::pmt_t>> entries)
{
    auto result = pmt::make_dict();
    for (const auto& [key, value] : entries)
        result = pmt::dict_add(result, pmt::mp(key), value);
    return result;
}

//! The items of a stream from begin() to end(), addressed by their offsets in it.
template <typename T>
class item_queue
{
public:
    int64_t begin() const { return d_begin; }
    int64_t end() const { return d_first + int64_t(d_items.size()); }
    const T* at(int64_t offset) const { return d_items.data() + (offset - d_first); }
    void append(const T* items, int count) { d_items.insert(d_items.end(), items, items + count); }

    void drop_before(int64_t offset)
    {
        d_begin = std::clamp(offset, d_begin, end());
        if (d_begin - d_first >= end() - d_begin) { // so each item is moved once, on average
            d_items.erase(d_items.begin(), d_items.begin() + (d_begin - d_first));
            d_first = d_begin;
        }
    }

    bool ended = false;

private:
    std::vector<T> d_items;
    int64_t d_first = 0, d_begin = 0;
};

/*!
 * \brief A sink that queues whichever of its inputs is early.
 *
 * A reference that branches off before a separator runs several windows ahead of the estimate.
 * Left in the scheduler's buffer, it would stall the source and deadlock the flowgraph.
 *
 * The scheduler ends a sink as soon as any input is finished and empty, so the last item of each
 * input is copied but left unconsumed.
 */
template <typename T>
class comparing_sink : virtual public gr::block
{
public:
    //! Items queued from one input, beyond which that input is made to wait.
    static constexpr int64_t queue_limit = 1 << 25;

    bool start() override
    {
        const std::lock_guard guard(d_mutex);
        if (nitems_read(0) == 0 &&
            nitems_read(detail()->ninputs() - 1) == 0) { // a new run, not an unlock()
            d_queues = {};
            d_held = {};
            d_figures.clear();
            d_finished = false;
            restart();
        }
        return true;
    }

    void forecast(int, gr_vector_int& required) override
    {
        std::fill(required.begin(), required.end(), 0);
        if (d_finished || !d_figures.empty())
            return;
        int awaited = -1;
        for (unsigned port = 0; port < required.size(); port++) {
            if (d_queues[port].ended || room(port) == 0)
                continue;
            const auto state = read_input_state(*this, port);
            if (state.available > d_held[port] || state.upstream_done)
                return;
            awaited = port;
        }
        if (awaited >= 0) // news on either input wakes the block, and this is asked again
            required[awaited] = d_held[awaited] + 1;
    }

    int general_work(int room_out,
                     gr_vector_int& available,
                     gr_vector_const_void_star& inputs,
                     gr_vector_void_star& outputs) override
    {
        const std::lock_guard guard(d_mutex);
        d_streaming = !outputs.empty();
        if (!d_finished && d_figures.empty()) {
            for (unsigned port = 0; port < inputs.size(); port++)
                take(port, static_cast<const T*>(inputs[port]), available[port]);
            d_finished = compare();
            if (d_finished)
                message_port_pub(d_port, figures());
        }
        const int count = std::min<size_t>(room_out, d_figures.size());
        if (count == 0)
            return d_finished ? WORK_DONE : 0;
        std::copy_n(d_figures.begin(), count, static_cast<float*>(outputs[0]));
        d_figures.erase(d_figures.begin(), d_figures.begin() + count);
        return count;
    }

protected:
    comparing_sink(const std::string& port, int interval)
        : d_interval(interval), d_port(pmt::mp(port))
    {
        if (interval < 1)
            throw std::invalid_argument("interval must be at least 1");
        message_port_register_out(d_port);
        set_tag_propagation_policy(TPP_DONT);
    }

    // These are called with d_mutex held.
    //! Uses up what it can of d_queues. True if nothing more can ever be compared.
    virtual bool compare() = 0;
    virtual void restart() = 0;
    virtual pmt::pmt_t figures() const = 0;
    virtual void queued(unsigned /* port */, int64_t /* begin */, int64_t /* end */) {}

    void end_interval(double figure)
    {
        if (d_streaming)
            d_figures.push_back(figure);
        const auto now = std::chrono::steady_clock::now();
        if (now - d_last_message >= std::chrono::milliseconds(50)) {
            d_last_message = now;
            message_port_pub(d_port, figures());
        }
    }

    template <typename Value>
    Value read(const Value& member) const
    {
        const std::lock_guard guard(d_mutex);
        return member;
    }

    const int64_t d_interval;
    std::array<item_queue<T>, 2> d_queues;
    mutable std::recursive_mutex d_mutex;

private:
    int64_t room(unsigned port) const
    {
        return queue_limit - (d_queues[port].end() - d_queues[port].begin());
    }

    void take(unsigned port, const T* items, int available)
    {
        auto& queue = d_queues[port];
        const auto state = read_input_state(*this, port);
        const int count = std::min<int64_t>(available - d_held[port], room(port));
        queue.ended = state.upstream_done && state.available == d_held[port] + count;
        if (count <= 0)
            return;
        queue.append(items + d_held[port], count);
        queued(port, queue.end() - count, queue.end());
        consume(port, d_held[port] + count - 1);
        d_held[port] = 1;
    }

    const pmt::pmt_t d_port;
    std::array<int, 2> d_held{};
    std::deque<float> d_figures;
    std::chrono::steady_clock::time_point d_last_message;
    bool d_streaming = false, d_finished = false;
};

} // namespace gr::rfsep
