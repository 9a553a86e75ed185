berth_library(store
  SOURCES catalog.cpp command_keys.cpp events.cpp lifecycles.cpp migrations.cpp sqlite.cpp store.cpp
  USES berth_json berth_lifecycle berth_profile berth_tree OpenSSL::Crypto SQLite::SQLite3)
