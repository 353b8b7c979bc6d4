// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/rfsep/api.h>

#include <string>
#include <utility>
#include <vector>

namespace gr::rfsep {

//! Leaves a block's error for the program to find, since one thrown from work() hangs run().
RFSEP_API void record_failure(const std::string& alias, const std::string& message);

//! The alias and message of each failure since the last call.
RFSEP_API std::vector<std::pair<std::string, std::string>> take_failures();

} // namespace gr::rfsep
