# SHA-256 comes from libcrypto. Each program adds that itself, static or shared.
berth_library(tree
  SOURCES access.cpp apply.cpp audit.cpp browse.cpp chunker.cpp compare.cpp content.cpp digest.cpp
          folder.cpp guard.cpp ignore.cpp lookahead.cpp merge.cpp receive.cpp records.cpp
          scan.cpp send.cpp settling.cpp stat_cache.cpp
  USES berth_base Threads::Threads)
