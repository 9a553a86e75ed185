find_package(GTest REQUIRED)

add_custom_target(fuzzers)
add_dependencies(unit_tests fuzzers)

add_library(fuzz_entry OBJECT entry.cpp)
target_link_libraries(fuzz_entry PUBLIC berth_base)

# berth_fuzzer(<name> PARSERS <files under src/> USES <targets>)
# The parsers are compiled again, with coverage. The rest comes from the unit tests' libraries,
# whose own copies of the parsers come later in the link, and so give way.
function(berth_fuzzer name)
  cmake_parse_arguments(ARG "" "" "PARSERS;USES" ${ARGN})
  list(TRANSFORM ARG_PARSERS PREPEND "${PROJECT_SOURCE_DIR}/src/")
  add_library(${name}_parsers OBJECT ${ARG_PARSERS})
  set_target_properties(${name}_parsers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(${name}_parsers PUBLIC -fsanitize=fuzzer-no-link)
  target_link_libraries(${name}_parsers PUBLIC ${ARG_USES})

  add_executable(${name}_fuzzer ${name}.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE fuzz_entry ${name}_parsers)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer LINKER:-z,muldefs)
  add_dependencies(fuzzers ${name}_fuzzer)
  add_test(NAME fuzz_${name}
           COMMAND "${PROJECT_SOURCE_DIR}/scripts/lib/run-fuzzer" $<TARGET_FILE:${name}_fuzzer>
                   -seed=1 -runs=5000)
endfunction()

berth_fuzzer(connect PARSERS api/e2b/connect_frames.cpp USES berth_json)
berth_fuzzer(dns PARSERS egress/dns.cpp USES berth_rules)
berth_fuzzer(frames PARSERS wire/frame.cpp wire/line.cpp wire/websocket.cpp
  USES berth_wire ${CRYPTO_STATIC})
berth_fuzzer(front_matter PARSERS compiler/front_matter.cpp compiler/profile_keys.cpp
  compiler/yaml.cpp USES berth_compiler ${YAML_SHARED} ${CRYPTO_STATIC})
berth_fuzzer(packs PARSERS workspace/pack.cpp USES berth_tree ${ZSTD} ${CRYPTO_STATIC})
berth_fuzzer(trees PARSERS tree/audit.cpp tree/folder.cpp tree/ignore.cpp tree/receive.cpp
  tree/records.cpp tree/stat_cache.cpp USES berth_tree ${CRYPTO_STATIC})
target_include_directories(trees_fuzzer PRIVATE "${PROJECT_SOURCE_DIR}/tests/unit")
target_compile_definitions(trees_fuzzer PRIVATE
  GOLDEN_FOLDER="${PROJECT_SOURCE_DIR}/tests/unit/tree/golden")
target_link_libraries(trees_fuzzer PRIVATE GTest::gtest)
