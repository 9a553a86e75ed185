berth_unit_test(guest SOURCES output_log_test.cpp patterns_test.cpp USES berth_guest)
