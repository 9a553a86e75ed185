berth_library(http
  SOURCES client.cpp connection.cpp exchange.cpp head.cpp server.cpp tcp.cpp websocket.cpp
  USES berth_async)
