berth_library(probe SOURCES files.cpp identity.cpp limits.cpp network.cpp USES berth_wire)
berth_program(berth-probe STATIC DESTINATION libexec/berth SOURCES main.cpp USES berth_probe)
