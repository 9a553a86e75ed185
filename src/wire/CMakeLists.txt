berth_library(wire SOURCES frame.cpp line.cpp USES berth_base)
