berth_library(image
  SOURCES bundle.cpp digest.cpp extent.cpp manifests.cpp source.cpp
  USES berth_base berth_json OpenSSL::Crypto ${ARCHIVE_SHARED})
