target_sources(berth_provider PRIVATE
  attachment.cpp building.cpp container.cpp docker_provider.cpp engine.cpp furnishing.cpp images.cpp
  loading.cpp shortcut.cpp survey.cpp)
