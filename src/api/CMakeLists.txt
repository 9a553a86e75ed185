berth_library(api
  SOURCES rest/agent_routes.cpp rest/broker_routes.cpp rest/call.cpp rest/command_routes.cpp
          rest/command_stream.cpp rest/event_stream.cpp rest/feed_routes.cpp rest/fields.cpp
          rest/file_routes.cpp rest/image_routes.cpp rest/lifecycle_routes.cpp
          rest/problem.cpp rest/relay.cpp rest/requests.cpp
          rest/sandbox_routes.cpp rest/service.cpp rest/stored.cpp rest/version_routes.cpp
          rest/views.cpp rest/workspace_routes.cpp rest/workspace_views.cpp
          rest/check_routes.cpp
  USES berth_broker berth_check berth_http)
