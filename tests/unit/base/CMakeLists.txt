berth_unit_test(base
  SOURCES accounts_test.cpp encoding_test.cpp files_test.cpp process_test.cpp stepwise_test.cpp
          text_test.cpp unix_socket_test.cpp
  USES berth_base)
