set(start_up_path "${PROJECT_SOURCE_DIR}/images/dev/start-up.sh")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${start_up_path})
file(READ ${start_up_path} start_up)
file(CONFIGURE OUTPUT generated/start_up_script.hpp @ONLY
  CONTENT "inline constexpr const char* start_up_script = R\"script(@start_up@)script\";\n")

berth_library(cli
  SOURCES broker.cpp builds.cpp endpoint.cpp exit.cpp fields.cpp local_file.cpp local_folder.cpp
          location.cpp options.cpp outcome.cpp output.cpp output_queue.cpp parser.cpp ports.cpp
          private_broker.cpp progress.cpp relay.cpp standard_stream.cpp syntax.cpp terminal.cpp transfer.cpp
          workspaces.cpp up/booting.cpp up/forwards.cpp up/opencode.cpp up/ssh.cpp
  USES berth_archive berth_compiler berth_http berth_json berth_tree CLI11::CLI11 ${ARCHIVE_STATIC}
       ${CRYPTO_STATIC} ${YAML_STATIC})
target_include_directories(berth_cli SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")

berth_program(berth DESTINATION bin
  SOURCES main.cpp catalog.cpp manual.cpp
          commands/agent.cpp commands/backup.cpp commands/build.cpp commands/check.cpp
          commands/checkpoint.cpp commands/compile.cpp commands/completion.cpp commands/console.cpp
          commands/cp.cpp commands/create.cpp commands/daemon.cpp commands/deploy.cpp
          commands/doctor.cpp commands/e2b.cpp commands/egress.cpp commands/events.cpp
          commands/exec.cpp commands/fork.cpp commands/image.cpp commands/inspect.cpp
          commands/kill.cpp commands/lifecycle.cpp commands/logs.cpp commands/ls.cpp commands/mcp.cpp
          commands/port.cpp commands/providers.cpp commands/ps.cpp commands/rm.cpp commands/run.cpp
          commands/secret.cpp commands/shell.cpp commands/snapshot.cpp commands/store.cpp
          commands/supply.cpp commands/token.cpp commands/up.cpp commands/workspace_changing.cpp
          commands/workspace_reading.cpp commands/workspace_upkeep.cpp
  USES berth_backup_format berth_cli berth_mcp)

# Loading the C++ runtime would take longer than most commands do.
if(NOT BERTH_SANITIZE)
  target_link_options(berth PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
endif()
