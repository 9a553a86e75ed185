berth_unit_test(async
  SOURCES parcel_test.cpp
  USES berth_async)
