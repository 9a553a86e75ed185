berth_unit_test(image
  SOURCES dockerfile_test.cpp recipe_files_test.cpp recipe_test.cpp source_test.cpp
  USES berth_image)
