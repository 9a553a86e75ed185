berth_unit_test(compiler SOURCES compile_test.cpp
  USES berth_compiler berth_image ${YAML_SHARED})
