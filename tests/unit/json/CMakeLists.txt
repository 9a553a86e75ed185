berth_unit_test(json SOURCES json_test.cpp USES berth_json)
