include(GNUInstallDirs)
find_package(pybind11 CONFIG REQUIRED) # the system's: it must be the one GNU Radio was built with

add_library(gnuradio-rfsep SHARED
  lib/ber_sink.cc lib/bit_search.cc lib/failures.cc lib/mse_sink.cc lib/stream_end.cc)
target_include_directories(gnuradio-rfsep PUBLIC include)
target_link_libraries(gnuradio-rfsep PUBLIC gnuradio::gnuradio-runtime PRIVATE Volk::volk)

pybind11_add_module(rfsep_python NO_EXTRAS bindings/bindings.cc)
target_link_libraries(rfsep_python PRIVATE gnuradio-rfsep)

# Two extensions share types only if pybind11 tags them alike, and by default the tag names the
# compiler's version. conda-forge's GNU Radio leaves that out, so its tag is copied.
execute_process(COMMAND ${PYTHON_EXECUTABLE} -E -c
  "from gnuradio.gr import gr_python; print(gr_python.__file__, end='')"
  OUTPUT_VARIABLE gr_python ERROR_QUIET)
if(gr_python)
  file(STRINGS ${gr_python} tag REGEX "__pybind11_internals_v" LIMIT_COUNT 1)
  if(tag MATCHES "_v[0-9]+_libstdcpp__")
    target_compile_definitions(rfsep_python PRIVATE PYBIND11_COMPILER_TYPE="" PYBIND11_BUILD_ABI="")
  endif()
endif()

set(package ${RFSEP_PYTHON_DIR}/gnuradio/rfsep)
if(SKBUILD)
  set(library_dir ${package})
  set(rpath $ORIGIN)
  set(data_dir ${SKBUILD_DATA_DIR}/share)
else()
  set(library_dir ${CMAKE_INSTALL_LIBDIR})
  get_filename_component(full_package ${package} ABSOLUTE BASE_DIR ${CMAKE_INSTALL_PREFIX})
  file(RELATIVE_PATH to_library ${full_package} ${CMAKE_INSTALL_FULL_LIBDIR})
  set(rpath $ORIGIN/${to_library})
  set(data_dir ${CMAKE_INSTALL_DATADIR})
  install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endif()
set_target_properties(rfsep_python PROPERTIES INSTALL_RPATH ${rpath})
set_target_properties(gnuradio-rfsep rfsep_python PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS gnuradio-rfsep LIBRARY DESTINATION ${library_dir})
install(TARGETS rfsep_python LIBRARY DESTINATION ${package})
install(DIRECTORY python/ DESTINATION ${package} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ../grc/ DESTINATION ${data_dir}/gnuradio/grc/blocks)
install(DIRECTORY ../examples/ DESTINATION ${data_dir}/gnuradio/examples/rfsep
  FILES_MATCHING PATTERN "*.grc")
