// SPDX-License-Identifier: GPL-3.0-or-later
// A SoapySDR "radio" that plays the complex floats in $RFSEP_TEST_CAPTURE, with overflows.
#include <SoapySDR/Device.hpp>
#include <SoapySDR/Formats.hpp>
#include <SoapySDR/Registry.hpp>

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <thread>

namespace {

constexpr long overflow_every = 700000, overflow_loses = 12345; // samples

class file_radio : public SoapySDR::Device
{
public:
    size_t getNumChannels(int direction) const override { return direction == SOAPY_SDR_RX; }
    std::vector<std::string> listAntennas(int, size_t) const override { return { "RX" }; }
    std::vector<std::string> getStreamFormats(int, size_t) const override
    {
        return { SOAPY_SDR_CF32 };
    }
    SoapySDR::Range getGainRange(int, size_t) const override { return { 0, 100 }; }
    SoapySDR::RangeList getSampleRateRange(int, size_t) const override { return { { 1, 1e9 } }; }
    void setSampleRate(int, size_t, double rate) override { d_rate = rate; }
    double getSampleRate(int, size_t) const override { return d_rate; }

    SoapySDR::Stream* setupStream(int,
                                  const std::string&,
                                  const std::vector<size_t>&,
                                  const SoapySDR::Kwargs&) override
    {
        return reinterpret_cast<SoapySDR::Stream*>(this);
    }

    int readStream(
        SoapySDR::Stream*, void* const* buffers, size_t count, int&, long long&, long) override
    {
        std::this_thread::sleep_for(std::chrono::duration<double>(count / d_rate));
        if (d_since_overflow > overflow_every) {
            d_since_overflow = 0;
            d_file.ignore(8 * overflow_loses);
            return SOAPY_SDR_OVERFLOW;
        }
        const long got = d_file.read(static_cast<char*>(buffers[0]), 8 * count).gcount() / 8;
        d_since_overflow += got;
        return got ? got : SOAPY_SDR_TIMEOUT;
    }

private:
    std::ifstream d_file{ std::getenv("RFSEP_TEST_CAPTURE"), std::ios::binary };
    double d_rate = 1e6;
    long d_since_overflow = 0;
};

const SoapySDR::Registry registration(
    "rfsepfile",
    [](const SoapySDR::Kwargs&) { return SoapySDR::KwargsList{ { { "driver", "rfsepfile" } } }; },
    [](const SoapySDR::Kwargs&) -> SoapySDR::Device* { return new file_radio; },
    SOAPY_SDR_ABI_VERSION);

} // namespace
