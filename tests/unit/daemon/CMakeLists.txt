berth_unit_test(daemon SOURCES config_test.cpp USES berth_config)
