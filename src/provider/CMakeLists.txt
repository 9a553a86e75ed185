include(providers.cmake)

berth_library(provider
  SOURCES guest_socket.cpp ledger.cpp line_stream.cpp options.cpp program.cpp provider.cpp
          registry.cpp skopeo.cpp url.cpp "${CMAKE_CURRENT_BINARY_DIR}/kinds.cpp"
  USES berth_archive berth_async berth_egress berth_http berth_image berth_json berth_lifecycle
       berth_profile berth_wire)

foreach(folder IN LISTS provider_folders)
  add_subdirectory(${folder})
  string(APPEND kind_includes "#include \"provider/${folder}/${folder}_provider.hpp\"\n")
endforeach()
list(TRANSFORM provider_names APPEND _kind OUTPUT_VARIABLE kinds)
list(JOIN kinds ", " kinds)
configure_file(kinds.cpp.in kinds.cpp @ONLY)
