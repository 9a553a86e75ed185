berth_library(mcp SOURCES catalog.cpp protocol.cpp USES berth_async berth_json)
