berth_library(base
  SOURCES accounts.cpp copy.cpp disk_use.cpp encoding.cpp error.cpp fd.cpp files.cpp format.cpp install.cpp log.cpp
          process.cpp random.cpp signals.cpp stepwise.cpp swap.cpp text.cpp unix_socket.cpp
  USES Boost::headers)
set_source_files_properties(install.cpp PROPERTIES
  COMPILE_DEFINITIONS BERTH_VERSION="${PROJECT_VERSION}")
