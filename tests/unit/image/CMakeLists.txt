berth_unit_test(image SOURCES source_test.cpp USES berth_image)
