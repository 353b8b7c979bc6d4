// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/block.h>
#include <gnuradio/rfsep/api.h>

namespace gr::rfsep {

/*!
 * \brief Mean squared error between an estimate (input 0) and the truth (input 1).
 *
 * A dictionary of the figures goes to the message port "mse" after each interval, but at most
 * twenty times a second. The optional float output has the MSE of each interval, not in dB. The
 * getters are safe from any thread.
 */
class RFSEP_API mse_sink : virtual public gr::block
{
public:
    using sptr = std::shared_ptr<mse_sink>;

    //! \param interval samples to each recent figure
    static sptr make(int interval = 40960);

    virtual uint64_t samples() const = 0;
    //! NaN until some samples have been compared.
    virtual double mse() const = 0;
    virtual double mse_db() const = 0;
    virtual double recent_mse() const = 0;
    //! 95%, from the scatter between intervals; NaN until there are two.
    virtual std::pair<double, double> confidence_interval() const = 0;
    virtual void reset() = 0;
};

} // namespace gr::rfsep
