berth_library(workspace
  SOURCES agent_sync.cpp agents.cpp checkouts.cpp collect.cpp feeds.cpp folder_blobs.cpp manage.cpp
          pack.cpp patch.cpp pool.cpp repository.cpp reserve.cpp session.cpp sync.cpp tar.cpp
          text_diff.cpp upkeep.cpp verify.cpp
  USES berth_archive berth_store ${ARCHIVE_SHARED} ${ZSTD})
