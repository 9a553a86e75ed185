# Each program adds yaml-cpp itself, static or shared.
berth_library(compiler SOURCES compile.cpp front_matter.cpp profile_keys.cpp yaml.cpp
  USES berth_context berth_rules)
target_include_directories(berth_compiler SYSTEM PUBLIC "${YAML_HEADERS}")
