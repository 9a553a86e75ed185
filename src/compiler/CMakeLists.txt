include(../provider/providers.cmake)
list(JOIN provider_names "\", \"" names)
configure_file(adapters.cpp.in adapters.cpp @ONLY)

# Each program adds yaml-cpp itself, static or shared.
berth_library(compiler
  SOURCES compile.cpp front_matter.cpp profile_keys.cpp yaml.cpp
          "${CMAKE_CURRENT_BINARY_DIR}/adapters.cpp"
  USES berth_context berth_rules)
target_include_directories(berth_compiler SYSTEM PUBLIC "${YAML_HEADERS}")
