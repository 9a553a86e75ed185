target_sources(berth_provider PRIVATE
  channels.cpp disks.cpp folder.cpp hypervisor.cpp kernel.cpp machines.cpp qemu.cpp starters.cpp
  tools.cpp vm_provider.cpp)

configure_file(prepare-kernel "${PROJECT_BINARY_DIR}/libexec/berth/prepare-kernel" COPYONLY)
install(PROGRAMS prepare-kernel DESTINATION libexec/berth)
