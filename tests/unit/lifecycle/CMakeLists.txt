berth_unit_test(lifecycle
  SOURCES breaker_test.cpp scenarios_test.cpp simulation_test.cpp world.cpp USES berth_lifecycle)
