// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/block_detail.h>
#include <gnuradio/buffer_reader.h>
#include <gnuradio/rfsep/stream_end.h>

namespace gr::rfsep {

input_state read_input_state(const gr::block& block, unsigned port)
{
    const auto reader = block.detail()->input(port);
    gr::thread::scoped_lock guard(*reader->mutex());
    return { reader->items_available(), reader->done() };
}

} // namespace gr::rfsep
