berth_unit_test(tree
  SOURCES apply_test.cpp format_test.cpp ignore_test.cpp merge_test.cpp round_trip_test.cpp
          stat_cache_test.cpp
  USES berth_tree OpenSSL::Crypto)
target_compile_definitions(tree_test PRIVATE GOLDEN_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/golden")

# /tmp may be a tmpfs, where a stat cache trusts no file.
set_property(TEST tree APPEND PROPERTY ENVIRONMENT TEST_TMPDIR=/var/tmp/)
