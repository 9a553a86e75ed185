berth_unit_test(egress SOURCES grant_test.cpp messages_test.cpp rule_test.cpp USES berth_egress)
