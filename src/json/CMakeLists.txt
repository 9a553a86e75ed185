berth_library(json SOURCES boost_json.cpp json.cpp USES berth_base)
