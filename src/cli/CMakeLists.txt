berth_library(cli
  SOURCES broker.cpp endpoint.cpp exit.cpp fields.cpp local_file.cpp local_folder.cpp location.cpp
          options.cpp outcome.cpp output.cpp output_queue.cpp parser.cpp private_broker.cpp
          progress.cpp relay.cpp standard_stream.cpp syntax.cpp terminal.cpp transfer.cpp
  USES berth_archive berth_http berth_json CLI11::CLI11)

berth_program(berth DESTINATION bin
  SOURCES main.cpp commands/cp.cpp commands/create.cpp commands/daemon.cpp commands/doctor.cpp
          commands/exec.cpp commands/image.cpp commands/inspect.cpp commands/kill.cpp
          commands/logs.cpp commands/ls.cpp commands/providers.cpp commands/ps.cpp commands/rm.cpp
          commands/run.cpp commands/shell.cpp
  USES berth_cli)

# Loading the C++ runtime would take longer than most commands do.
if(NOT BERTH_SANITIZE)
  target_link_options(berth PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
endif()
