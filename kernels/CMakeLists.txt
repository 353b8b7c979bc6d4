# Plain C functions for ctypes, so the library needs neither pybind11 nor GNU Radio.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(kernels MODULE ${sources})
target_compile_options(kernels PRIVATE -fopenmp-simd -fno-math-errno -fno-trapping-math -fcx-limited-range -Wno-psabi)
install(TARGETS kernels LIBRARY DESTINATION ${RFSEP_PYTHON_DIR}/rfsep/dsp)
