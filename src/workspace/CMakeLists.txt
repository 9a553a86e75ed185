berth_library(workspace
  SOURCES agent_sync.cpp agents.cpp checkouts.cpp collect.cpp feeds.cpp folder_blobs.cpp manage.cpp pack.cpp
          patch.cpp pool.cpp repository.cpp session.cpp sync.cpp text_diff.cpp upkeep.cpp verify.cpp
  USES berth_store ${ZSTD})
