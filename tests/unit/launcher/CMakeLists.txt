berth_unit_test(launcher SOURCES cgroups_test.cpp USES berth_launcher)
