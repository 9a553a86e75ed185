berth_unit_test(wire SOURCES codec_test.cpp frame_test.cpp line_test.cpp websocket_test.cpp
  USES berth_wire)
