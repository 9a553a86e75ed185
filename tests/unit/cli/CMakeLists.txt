berth_unit_test(cli SOURCES arguments_test.cpp text_test.cpp USES berth_cli)
