# Each program adds libarchive itself, static or shared.
berth_library(archive
  SOURCES destination.cpp entry.cpp pack.cpp reader.cpp unpack.cpp whiteouts.cpp writer.cpp
  USES berth_base)

# The pax writer shares an object file with a table of every format; unless that is collected, all
# the compressors are needed. For iconv_open, see reader.cpp.
target_link_options(berth_archive INTERFACE LINKER:--gc-sections,--wrap=iconv_open)
