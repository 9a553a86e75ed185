target_sources(berth_provider PRIVATE
  buildah.cpp launcher_client.cpp native_provider.cpp requests.cpp write_backlog.cpp)
