berth_unit_test(broker
  SOURCES admission_test.cpp head_and_tail_test.cpp resume_test.cpp untrusted_guest_test.cpp
          builds_test.cpp floor_rules_test.cpp previews_test.cpp recent_commands_test.cpp
          sessions_test.cpp
  USES berth_broker)

# The resume tests start the real guest, which is found relative to the test program.
add_dependencies(broker_test berth-guest)
set_target_properties(broker_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
