berth_unit_test(check SOURCES judge_test.cpp USES berth_judge)
