berth_unit_test(image SOURCES dockerfile_test.cpp source_test.cpp USES berth_image)
