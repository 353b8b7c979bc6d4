# Sets PYTHON_EXECUTABLE, python_has_gnuradio and RFSEP_PYTHON_DIR.

# Isolated first: pip hides the installed packages from a build through the environment.
function(has_gnuradio result python)
  execute_process(COMMAND ${python} -I -c "import gnuradio.gr"
    RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    execute_process(COMMAND ${python} -c "import gnuradio.gr"
      RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  endif()
  if(failed)
    set(${result} FALSE PARENT_SCOPE)
  else()
    set(${result} TRUE PARENT_SCOPE)
  endif()
endfunction()

if(NOT PYTHON_EXECUTABLE)
  find_program(PYTHON_EXECUTABLE python3 REQUIRED)
  # The first python3 on the path is often not the one that GNU Radio was built for.
  has_gnuradio(found ${PYTHON_EXECUTABLE})
  has_gnuradio(found_in_system /usr/bin/python3)
  if(found_in_system AND NOT found)
    set(PYTHON_EXECUTABLE /usr/bin/python3 CACHE FILEPATH "" FORCE)
  endif()
endif()
has_gnuradio(python_has_gnuradio ${PYTHON_EXECUTABLE})

if(SKBUILD)
  set(RFSEP_PYTHON_DIR .)
elseif(GR_PYTHON_DIR)
  set(RFSEP_PYTHON_DIR ${GR_PYTHON_DIR})
else()
  # A folder that this Python already searches, if the prefix has one.
  execute_process(COMMAND ${PYTHON_EXECUTABLE} -c "
import os, site, sys
lib = os.path.join(sys.argv[1], 'lib', '')
searched = [path for path in [*site.getsitepackages(), site.USER_SITE] if path.startswith(lib)]
default = lib + 'python%d.%d/site-packages' % sys.version_info[:2]
print(os.path.relpath([*searched, default][0], sys.argv[1]), end='')" ${CMAKE_INSTALL_PREFIX}
    OUTPUT_VARIABLE RFSEP_PYTHON_DIR)
endif()
