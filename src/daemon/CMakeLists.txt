# Apart, so that its unit test need not build the API.
berth_library(config SOURCES config.cpp USES berth_broker berth_compiler ${YAML_SHARED})
berth_library(daemon SOURCES daemon.cpp home.cpp network.cpp USES berth_api berth_config)
berth_program(berthd DESTINATION bin SOURCES main.cpp USES berth_daemon)
