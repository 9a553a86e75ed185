berth_library(lifecycle SOURCES breaker.cpp lifecycle.cpp record.cpp stopping.cpp timers.cpp waking.cpp
  USES berth_base)
