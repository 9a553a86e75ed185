berth_library(profile SOURCES fields.cpp profile.cpp reading.cpp spec.cpp writing.cpp
  USES berth_base berth_json)
