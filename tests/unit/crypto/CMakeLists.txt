berth_unit_test(crypto SOURCES key_test.cpp tls_test.cpp USES berth_crypto)
