cmake_minimum_required(VERSION 3.18)
project(gr-rfsep LANGUAGES CXX)

option(RFSEP_BLOCKS "Build the GNU Radio blocks where GNU Radio is found" ON)
option(RFSEP_WERROR "Treat compiler warnings as errors" OFF)
option(RFSEP_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(cmake/python.cmake)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
add_compile_options(-Wall -Wextra $<$<BOOL:${RFSEP_WERROR}>:-Werror>)
if(RFSEP_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
add_subdirectory(kernels)

install(DIRECTORY python/rfsep DESTINATION ${RFSEP_PYTHON_DIR}
  PATTERN __pycache__ EXCLUDE PATTERN models EXCLUDE)
install(DIRECTORY models DESTINATION ${RFSEP_PYTHON_DIR}/rfsep FILES_MATCHING PATTERN "*.onnx" PATTERN "*.npz")

if(RFSEP_BLOCKS AND python_has_gnuradio)
  enable_language(C)
  set(GR_PYTHON_DIR ${RFSEP_PYTHON_DIR})
  set(chosen_python ${PYTHON_EXECUTABLE})
  find_package(Gnuradio 3.10 QUIET)
  set(PYTHON_EXECUTABLE ${chosen_python}) # GNU Radio puts its own in its place
  if(NOT Gnuradio_FOUND)
    message(FATAL_ERROR "GNU Radio is installed without its development files. Install them "
      "(apt install gnuradio-dev pybind11-dev), or set RFSEP_BLOCKS=OFF for the library alone.")
  endif()
  add_subdirectory(gr-rfsep)
else()
  message(WARNING "Installing the rfsep library and command without the GNU Radio blocks: "
    "RFSEP_BLOCKS is off, or ${PYTHON_EXECUTABLE} has no GNU Radio.")
endif()

if(NOT SKBUILD)
  configure_file(cmake/rfsep.in rfsep @ONLY)
  install(PROGRAMS ${CMAKE_BINARY_DIR}/rfsep DESTINATION bin)
  add_custom_target(uninstall ${CMAKE_COMMAND} -P ${CMAKE_SOURCE_DIR}/cmake/uninstall.cmake)
endif()
