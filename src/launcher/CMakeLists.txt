berth_library(launcher
  SOURCES cgroup_discovery.cpp cgroups.cpp confine.cpp host.cpp host_image.cpp ids.cpp images.cpp
          launch.cpp machine_folder.cpp mounts.cpp root.cpp seccomp.cpp trials.cpp
  USES berth_wire berth_archive ${ARCHIVE_STATIC} ${SECCOMP_STATIC})
berth_program(berth-launcher STATIC DESTINATION libexec/berth SOURCES main.cpp USES berth_launcher)
