berth_unit_test(http SOURCES connection_test.cpp USES berth_http)
