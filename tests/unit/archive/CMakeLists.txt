berth_unit_test(archive SOURCES layer_test.cpp pack_test.cpp unpack_test.cpp USES berth_archive ${ARCHIVE_STATIC})
