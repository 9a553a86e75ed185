berth_library(http
  SOURCES client.cpp connection.cpp exchange.cpp forward.cpp head.cpp server.cpp tcp.cpp
          websocket.cpp websocket_stream.cpp
  USES berth_async)

# Apart, since the command line links the rest and must start quickly.
berth_library(fetch SOURCES curl.cpp fetch.cpp signed_fetch.cpp USES berth_http CURL::libcurl)
