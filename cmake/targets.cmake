# berth_library(<name> SOURCES <files> [USES <targets>]) defines berth_<name>.
function(berth_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  add_library(berth_${name} STATIC ${ARG_SOURCES})
  target_include_directories(berth_${name} PUBLIC "${PROJECT_SOURCE_DIR}/src")
  target_link_libraries(berth_${name} PUBLIC ${ARG_USES})
endfunction()

# berth_program(<name> [STATIC] DESTINATION <folder> SOURCES <files> USES <targets>)
# The build tree has the installed layout, so the programs find each other the same way in both.
function(berth_program name)
  cmake_parse_arguments(ARG "STATIC" "DESTINATION" "SOURCES;USES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_USES})
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${ARG_DESTINATION}")
  if(ARG_STATIC AND NOT BERTH_SANITIZE)
    target_link_options(${name} PRIVATE -static-pie)
  endif()
  install(TARGETS ${name} DESTINATION ${ARG_DESTINATION})
endfunction()
