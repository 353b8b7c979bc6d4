// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/rfsep/ber_sink.h>
#include <gnuradio/rfsep/failures.h>
#include <gnuradio/rfsep/mse_sink.h>
#include <gnuradio/rfsep/stream_end.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdio>
#include <cstdlib>

namespace py = pybind11;
using namespace py::literals;
using namespace gr::rfsep;

PYBIND11_MODULE(rfsep_python, m)
{
    py::module::import("gnuradio.gr");

    py::class_<ber_sink, gr::block, gr::basic_block, ber_sink::sptr>(
        m, "ber_sink", "Counts bit errors between received bits (input 0) and a reference.")
        .def(py::init(&ber_sink::make),
             "alignment"_a = "auto",
             "interval"_a = 100000,
             "max_delay"_a = 65536)
        .def("bits", &ber_sink::bits)
        .def("errors", &ber_sink::errors)
        .def("bits_lost", &ber_sink::bits_lost)
        .def("ber", &ber_sink::ber)
        .def("recent_ber", &ber_sink::recent_ber)
        .def("confidence_interval", &ber_sink::confidence_interval)
        .def("locked", &ber_sink::locked)
        .def("delay", &ber_sink::delay)
        .def("summary", &ber_sink::summary)
        .def("reset", &ber_sink::reset);

    py::class_<mse_sink, gr::block, gr::basic_block, mse_sink::sptr>(
        m, "mse_sink", "Mean squared error between an estimate (input 0) and the truth.")
        .def(py::init(&mse_sink::make), "interval"_a = 40960)
        .def("samples", &mse_sink::samples)
        .def("mse", &mse_sink::mse)
        .def("mse_db", &mse_sink::mse_db)
        .def("recent_mse", &mse_sink::recent_mse)
        .def("confidence_interval", &mse_sink::confidence_interval)
        .def("reset", &mse_sink::reset);

    m.def("prbs15", &prbs15);

    m.def("take_failures", &take_failures);
    // Python calls this last of all, after every atexit handler and after closing its files.
    m.def("fail_at_exit", [] {
        Py_AtExit([] {
            std::fflush(nullptr);
            std::_Exit(1);
        });
    });

    // For the Python blocks' base class.
    m.def("input_ended", [](const gr::block& block) {
        const auto state = read_input_state(block, 0);
        return state.upstream_done && state.available == 0;
    });
    m.def("is_in_flowgraph", [](gr::basic_block& block) {
        return block.weak_from_this().use_count() > 1; // one owner is its Python wrapper
    });
}
