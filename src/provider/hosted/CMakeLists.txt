set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")

# Made when the build is configured, so that a linter finds the headers with no build.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS modal.proto)
file(MAKE_DIRECTORY "${generated}/new")
execute_process(COMMAND "${Protobuf_PROTOC_EXECUTABLE}" "--cpp_out=${generated}/new" modal.proto
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" COMMAND_ERROR_IS_FATAL ANY)
foreach(file modal.pb.h modal.pb.cc)
  file(COPY_FILE "${generated}/new/${file}" "${generated}/${file}" ONLY_IF_DIFFERENT)
endforeach()
set_source_files_properties("${generated}/modal.pb.cc" PROPERTIES COMPILE_OPTIONS -w)

set(recipe_names base_packages base_setup dev_packages dev_setup opencode_version)
set(recipe_files base/packages base/setup.sh dev/packages dev/setup.sh dev/opencode-version)
foreach(name file IN ZIP_LISTS recipe_names recipe_files)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/images/${file}")
  file(READ "${PROJECT_SOURCE_DIR}/images/${file}" text)
  string(APPEND recipes "inline constexpr const char* ${name} = R\"recipe(${text})recipe\";\n")
endforeach()
file(CONFIGURE OUTPUT generated/image_recipes.hpp CONTENT "@recipes@" @ONLY)

# Its objects are part of berth_provider, whose interface they implement.
add_library(berth_hosted OBJECT
  artifacts.cpp choices.cpp daytona.cpp e2b.cpp envelopes.cpp guests.cpp gzipped_tar.cpp
  hosted_provider.cpp machines.cpp modal.cpp modal_client.cpp modal_images.cpp
  opencomputer.cpp records.cpp remote.cpp vendor.cpp vercel.cpp "${generated}/modal.pb.cc")
target_include_directories(berth_hosted SYSTEM PRIVATE "${generated}")
target_link_libraries(berth_hosted PUBLIC berth_egress berth_fetch berth_image berth_json
  protobuf::libprotobuf-lite ${ARCHIVE_SHARED})
target_link_libraries(berth_provider PUBLIC berth_hosted)
