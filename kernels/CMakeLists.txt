# Plain C functions for ctypes, so the library needs neither pybind11 nor GNU Radio.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)

function(add_kernels name)
  add_library(${name} MODULE ${sources})
  target_compile_options(${name} PRIVATE ${ARGN}
    -fopenmp-simd -fno-math-errno -fno-trapping-math -Wno-psabi
    $<$<CXX_COMPILER_ID:GNU>:-fcx-limited-range>)
  install(TARGETS ${name} LIBRARY DESTINATION ${RFSEP_PYTHON_DIR}/rfsep/dsp)
endfunction()

# One library for each vector width. The first says which of them the CPU can run.
add_kernels(kernels128)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernels(kernels256 -mavx2 -mfma)
  add_kernels(kernels512 -mavx512f -mavx512vl -mavx512dq -mfma -mprefer-vector-width=512)
endif()
