berth_unit_test(launcher SOURCES bpf_test.cpp cgroups_test.cpp USES berth_launcher)
