// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/rfsep/failures.h>

#include <mutex>

namespace gr::rfsep {
namespace {

std::mutex mutex;
std::vector<std::pair<std::string, std::string>> failures;

} // namespace

void record_failure(const std::string& alias, const std::string& message)
{
    const std::lock_guard guard(mutex);
    failures.emplace_back(alias, message);
}

std::vector<std::pair<std::string, std::string>> take_failures()
{
    const std::lock_guard guard(mutex);
    return std::exchange(failures, {});
}

} // namespace gr::rfsep
