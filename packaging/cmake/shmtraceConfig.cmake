# For find_package(shmtrace). Defines shmtrace::shmtrace, shmtrace::static, shmtrace::control and shmtrace::lttng.

if(TARGET shmtrace::shmtrace)
  return()
endif()

# The real path, because /lib may be a link to /usr/lib.
get_filename_component(_shmtrace_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_shmtrace_prefix "${_shmtrace_prefix}/../../.." ABSOLUTE)

function(_shmtrace_import name type file)
  add_library(shmtrace::${name} ${type} IMPORTED)
  set_target_properties(shmtrace::${name} PROPERTIES
    IMPORTED_LOCATION "${_shmtrace_prefix}/lib/${file}"
    INTERFACE_INCLUDE_DIRECTORIES "${_shmtrace_prefix}/include")
  if(type STREQUAL "SHARED")
    set_target_properties(shmtrace::${name} PROPERTIES IMPORTED_SONAME "${file}")
  endif()
endfunction()

_shmtrace_import(shmtrace SHARED libshmtrace.so.1)
_shmtrace_import(control SHARED libshmtrace-control.so.1)

_shmtrace_import(static STATIC libshmtrace.a)
set_property(TARGET shmtrace::static PROPERTY INTERFACE_LINK_OPTIONS
  "LINKER:-z,nodelete" "LINKER:--export-dynamic-symbol=__gmon_start__")

_shmtrace_import(lttng SHARED libshmtrace.so.1)
set_property(TARGET shmtrace::lttng APPEND PROPERTY INTERFACE_INCLUDE_DIRECTORIES
  "${_shmtrace_prefix}/include/shmtrace-lttng")

if(CMAKE_CXX_COMPILER_LOADED)
  set_property(TARGET shmtrace::shmtrace shmtrace::static shmtrace::control
    PROPERTY INTERFACE_COMPILE_FEATURES cxx_std_17)
endif()

unset(_shmtrace_prefix)
