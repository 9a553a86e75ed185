target_sources(berth_provider PRIVATE local_provider.cpp)
