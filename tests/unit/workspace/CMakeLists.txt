berth_unit_test(workspace
  SOURCES bad_guest_test.cpp collect_test.cpp damage_test.cpp sync_test.cpp text_diff_test.cpp
  USES berth_workspace)
target_compile_definitions(workspace_test PRIVATE GOLDEN_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/golden")
