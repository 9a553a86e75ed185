# The one source, since the whole library would take minutes to build with sanitizers.
berth_unit_test(api SOURCES bodies_test.cpp "${PROJECT_SOURCE_DIR}/src/api/e2b/bodies.cpp"
                USES berth_async ${ZLIB})
