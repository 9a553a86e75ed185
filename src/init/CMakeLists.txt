berth_library(init SOURCES machine.cpp modules.cpp port.cpp renewal.cpp sandbox.cpp
  USES berth_launcher)
berth_program(berth-init STATIC DESTINATION libexec/berth SOURCES main.cpp USES berth_init)
