berth_library(store SOURCES migrations.cpp sqlite.cpp store.cpp
  USES berth_json berth_profile SQLite::SQLite3)
