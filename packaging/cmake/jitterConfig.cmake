# find_package(jitter) defines:
#
#   jitter::jitter    the command
#   jitter::headers   the include directory of jitter.h
#   jitter_LIBRARY    the path of libjitter.so
#
#   jitter_add_test(NAME name COMMAND program [argument...]
#                   [RANKS n] [RUNS n] [CONFIG file] [OPTIONS option...] [WORKING_DIRECTORY dir])
#
# adds a test, labelled "jitter", that sweeps the command and fails unless the sweep exits 0.
# With RANKS, the launcher of find_package(MPI) starts the program; without, COMMAND has its own.
# The program may be a target. OPTIONS go to `jitter sweep`.

get_filename_component(_jitter_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(jitter_LIBRARY "${_jitter_prefix}/lib/libjitter.so")
if(NOT TARGET jitter::jitter)
  add_executable(jitter::jitter IMPORTED)
  set_target_properties(jitter::jitter PROPERTIES IMPORTED_LOCATION "${_jitter_prefix}/bin/jitter")
  add_library(jitter::headers INTERFACE IMPORTED)
  set_target_properties(jitter::headers PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_jitter_prefix}/include")
endif()
unset(_jitter_prefix)

function(jitter_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME;RANKS;RUNS;CONFIG;WORKING_DIRECTORY" "COMMAND;OPTIONS")
  if(NOT DEFINED arg_NAME OR NOT DEFINED arg_COMMAND OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "jitter_add_test needs NAME and COMMAND, and a keyword before each value")
  endif()

  # List operations would split an argument that contains a semicolon.
  string(REGEX MATCH "^[^;]*" program "${arg_COMMAND}")
  string(LENGTH "${program}" length)
  string(SUBSTRING "${arg_COMMAND}" ${length} -1 arguments)
  if(TARGET "${program}")
    set(program "$<TARGET_FILE:${program}>")
  endif()
  if(DEFINED arg_RANKS)
    if(NOT MPIEXEC_EXECUTABLE)
      message(FATAL_ERROR "jitter_add_test: RANKS needs find_package(MPI) first")
    endif()
    set(program "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} ${arg_RANKS}
      ${MPIEXEC_PREFLAGS} "${program}" ${MPIEXEC_POSTFLAGS})
  else()
    set(arg_RANKS 1)
  endif()

  set(options --out "${CMAKE_CURRENT_BINARY_DIR}/jitter-out/${arg_NAME}")
  if(DEFINED arg_RUNS)
    list(APPEND options --runs ${arg_RUNS})
  endif()
  if(DEFINED arg_CONFIG)
    get_filename_component(config "${arg_CONFIG}" ABSOLUTE)
    list(APPEND options --config "${config}")
  endif()
  if(NOT DEFINED arg_WORKING_DIRECTORY)
    set(arg_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()

  add_test(NAME "${arg_NAME}" WORKING_DIRECTORY "${arg_WORKING_DIRECTORY}"
    COMMAND jitter::jitter sweep ${options} ${arg_OPTIONS} -- ${program} ${arguments})
  set_tests_properties("${arg_NAME}" PROPERTIES LABELS jitter PROCESSORS ${arg_RANKS})
endfunction()
