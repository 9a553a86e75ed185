# yaml-cpp 0.8 moved its target into a namespace.
if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

berth_library(daemon SOURCES config.cpp daemon.cpp home.cpp network.cpp
  USES berth_api yaml-cpp::yaml-cpp)
berth_program(berthd DESTINATION bin SOURCES main.cpp USES berth_daemon)
