# The code interpreter's server, as a JSON object of its files in hexadecimal.
file(GLOB interpreter_paths CONFIGURE_DEPENDS e2b/interpreter/*.py e2b/interpreter/*.cjs)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${interpreter_paths})
foreach(path ${interpreter_paths})
  cmake_path(GET path FILENAME name)
  file(READ ${path} digits HEX)
  list(APPEND interpreter_files "\"${name}\":\"${digits}\"")
endforeach()
list(JOIN interpreter_files "," interpreter_files)
file(CONFIGURE OUTPUT generated/interpreter_files.hpp
  CONTENT "inline constexpr const char* interpreter_files = R\"({${interpreter_files}})\";\n")

berth_library(api
  SOURCES access.cpp routing.cpp service.cpp preview/preview.cpp
          console/origin.cpp console/pages.cpp console/session.cpp
          e2b/bodies.cpp e2b/booting.cpp e2b/building.cpp e2b/call.cpp e2b/connect.cpp
          e2b/connect_frames.cpp e2b/drafts.cpp e2b/files.cpp e2b/filesystem_routes.cpp
          e2b/identity.cpp
          e2b/interpreter.cpp e2b/listing_routes.cpp e2b/network.cpp e2b/process_routes.cpp
          e2b/recipe.cpp e2b/sandbox_routes.cpp e2b/service.cpp e2b/template_routes.cpp
          e2b/templates.cpp e2b/transfer_routes.cpp
          mcp/changes.cpp mcp/command_tools.cpp mcp/file_tools.cpp mcp/route.cpp
          mcp/version_tools.cpp
          rest/agent_routes.cpp rest/broker_routes.cpp rest/build_routes.cpp rest/build_views.cpp
          rest/call.cpp rest/check_routes.cpp rest/command_routes.cpp rest/command_stream.cpp
          rest/event_stream.cpp rest/feed_routes.cpp rest/file_routes.cpp rest/image_routes.cpp
          rest/lifecycle_routes.cpp rest/network_routes.cpp rest/problem.cpp rest/profile_routes.cpp
          rest/relay.cpp rest/requests.cpp rest/sandbox_routes.cpp rest/secret_routes.cpp
          rest/service.cpp rest/session_routes.cpp rest/store_routes.cpp rest/stored.cpp
          rest/text_routes.cpp rest/token_routes.cpp
          rest/version_routes.cpp rest/views.cpp rest/workspace_routes.cpp rest/workspace_views.cpp
  USES berth_broker berth_check berth_http berth_mcp ${ZLIB})
target_include_directories(berth_api SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
