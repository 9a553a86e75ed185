berth_library(launcher
  SOURCES ballast.cpp bpf.cpp cgroup_discovery.cpp cgroups.cpp confine.cpp copying.cpp disk.cpp
          disk_image.cpp fittings.cpp freezer.cpp host.cpp host_image.cpp ids.cpp images.cpp
          invocation.cpp launch.cpp layer.cpp loop_device.cpp machine_folder.cpp mounts.cpp
          overlays.cpp root.cpp seccomp.cpp snapshot_folder.cpp snapshots.cpp survey.cpp trials.cpp
  USES berth_wire berth_archive berth_tree ${ARCHIVE_STATIC} ${SECCOMP_STATIC})
berth_program(berth-launcher STATIC DESTINATION libexec/berth SOURCES main.cpp USES berth_launcher)
