berth_unit_test(store SOURCES store_test.cpp USES berth_store)
