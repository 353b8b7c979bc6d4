file(STRINGS install_manifest.txt installed ENCODING UTF-8)
foreach(path IN LISTS installed)
  file(REMOVE "$ENV{DESTDIR}${path}")
  # Left in place, a package's folder and byte code would still import.
  if(path MATCHES "/rfsep/__init__.py$")
    get_filename_component(package "$ENV{DESTDIR}${path}" DIRECTORY)
    file(REMOVE_RECURSE "${package}")
  endif()
endforeach()
