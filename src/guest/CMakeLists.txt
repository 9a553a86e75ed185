berth_library(guest
  SOURCES command.cpp door.cpp file_jobs.cpp file_reading.cpp file_writing.cpp gateway.cpp helper.cpp
          input_queue.cpp line.cpp link.cpp moving_in.cpp netlink.cpp options.cpp output_log.cpp
          patterns.cpp pod.cpp poll_set.cpp process_tree.cpp relay.cpp routing.cpp search.cpp
          server.cpp supervisors.cpp task.cpp text_files.cpp tree_jobs.cpp tunnels.cpp watch.cpp
          workload.cpp zero_copy.cpp
  USES berth_wire berth_archive berth_tree ${ARCHIVE_STATIC} ${CRYPTO_STATIC} ${PCRE2_STATIC})
berth_program(berth-guest STATIC DESTINATION bin SOURCES main.cpp USES berth_guest)

# It must fit in a ConfigMap, so it links nothing but libc, and is stripped.
berth_program(berth-porter STATIC DESTINATION libexec/berth SOURCES porter.cpp)
target_link_options(berth-porter PRIVATE -s)
