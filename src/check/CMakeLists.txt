berth_library(judge SOURCES judge.cpp USES berth_probe)
berth_library(check SOURCES check.cpp files.cpp network.cpp subject.cpp USES berth_broker berth_judge)
