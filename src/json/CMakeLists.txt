berth_library(json SOURCES boost_json.cpp json.cpp parts.cpp USES berth_base)
