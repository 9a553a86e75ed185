cmake_minimum_required(VERSION 3.25)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CCACHE}")
endif()

project(berth VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "Self-hosted sandbox broker for AI agents")

option(BERTH_UNIT_TESTS "Build the unit tests" OFF)
set(BERTH_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(GNUInstallDirs)
include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

# A folder may use only those listed before it.
foreach(folder base json async crypto wire archive tree guest launcher init http profile lifecycle
               store workspace egress image compiler storage provider broker probe check mcp api
               daemon cli)
  add_subdirectory(src/${folder})
endforeach()

if(BERTH_UNIT_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/fuzz)
endif()

include(cmake/package.cmake)
