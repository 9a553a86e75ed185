berth_library(wire SOURCES frame.cpp line.cpp websocket.cpp USES berth_base ${CRYPTO_STATIC})
