berth_library(daemon SOURCES config.cpp daemon.cpp home.cpp network.cpp
  USES berth_api berth_compiler ${YAML_SHARED})
berth_program(berthd DESTINATION bin SOURCES main.cpp USES berth_daemon)
