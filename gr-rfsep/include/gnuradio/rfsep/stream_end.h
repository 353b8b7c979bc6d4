// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/block.h>
#include <gnuradio/rfsep/api.h>

namespace gr::rfsep {

struct input_state {
    int available;
    bool upstream_done;
};

/*!
 * \brief An input's state now, for blocks that must flush when their stream ends.
 *
 * The item count that the scheduler passes to general_work() is an older snapshot: upstream may
 * have written more, and finished, since.
 */
RFSEP_API input_state read_input_state(const gr::block& block, unsigned port);

} // namespace gr::rfsep
