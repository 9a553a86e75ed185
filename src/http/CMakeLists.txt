berth_library(http
  SOURCES client.cpp connection.cpp exchange.cpp forward.cpp head.cpp server.cpp tcp.cpp
          websocket.cpp websocket_stream.cpp
  USES berth_async)
