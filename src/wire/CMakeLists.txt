berth_library(wire SOURCES frame.cpp USES berth_base)
