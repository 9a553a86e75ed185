berth_library(provider
  SOURCES guest_socket.cpp provider.cpp registry.cpp
          local/local_provider.cpp
          native/launcher_client.cpp native/native_provider.cpp
  USES berth_async berth_lifecycle berth_profile berth_wire)
