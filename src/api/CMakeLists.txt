berth_library(api
  SOURCES access.cpp preview/preview.cpp rest/agent_routes.cpp rest/broker_routes.cpp rest/call.cpp
          rest/build_routes.cpp rest/build_views.cpp rest/profile_routes.cpp
          rest/check_routes.cpp rest/command_routes.cpp rest/command_stream.cpp
          rest/event_stream.cpp rest/feed_routes.cpp rest/file_routes.cpp
          rest/image_routes.cpp rest/lifecycle_routes.cpp rest/network_routes.cpp rest/problem.cpp
          rest/relay.cpp rest/requests.cpp rest/sandbox_routes.cpp rest/secret_routes.cpp
          rest/service.cpp rest/stored.cpp rest/token_routes.cpp rest/version_routes.cpp
          rest/views.cpp rest/workspace_routes.cpp rest/workspace_views.cpp
  USES berth_broker berth_check berth_http)
