berth_library(store SOURCES catalog.cpp migrations.cpp sqlite.cpp store.cpp
  USES berth_json berth_profile berth_tree OpenSSL::Crypto SQLite::SQLite3)
