// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/block.h>
#include <gnuradio/rfsep/api.h>

namespace gr::rfsep {

/*!
 * \brief Counts bit errors. Input 0 is the received bits and input 1 the reference, one a byte.
 *
 * A dictionary of the figures goes to the message port "ber" after each interval, but at most
 * twenty times a second. The optional float output has the BER of each interval, or NaN where
 * the sink was unlocked throughout. The getters are safe from any thread.
 */
class RFSEP_API ber_sink : virtual public gr::block
{
public:
    using sptr = std::shared_ptr<ber_sink>;

    /*!
     * \param alignment "auto" finds the delay between the inputs, "fixed" takes it to be zero,
     *        and "prbs" has no reference input but locks to PRBS-15 at any quarter turn of QPSK
     * \param interval received bits to each recent figure
     * \param max_delay the largest delay, or slip, that "auto" looks for, in bits
     */
    static sptr
    make(const std::string& alignment = "auto", int interval = 100000, int max_delay = 65536);

    virtual uint64_t bits() const = 0;
    virtual uint64_t errors() const = 0;
    //! Bits that came while unlocked, and those that "bits_lost" tags report after the first bit.
    virtual uint64_t bits_lost() const = 0;
    //! NaN until some bits have been compared.
    virtual double ber() const = 0;
    virtual double recent_ber() const = 0;
    //! Wilson's 95% interval, which takes errors to be independent.
    virtual std::pair<double, double> confidence_interval() const = 0;
    virtual bool locked() const = 0;
    //! Bits by which the received stream lags the reference.
    virtual int64_t delay() const = 0;
    //! One line for a display: the counts, or "unlocked".
    virtual std::string summary() const = 0;
    virtual void reset() = 0;
};

//! One period of PRBS-15, x^15 + x^14 + 1 (ITU-T O.150), not inverted.
RFSEP_API const std::vector<uint8_t>& prbs15();

} // namespace gr::rfsep
