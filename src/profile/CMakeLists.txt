berth_library(profile SOURCES spec.cpp USES berth_base)
