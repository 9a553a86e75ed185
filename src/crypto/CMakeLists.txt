berth_library(crypto SOURCES authority.cpp key.cpp openssl.cpp tls.cpp
  USES berth_async OpenSSL::SSL OpenSSL::Crypto)
berth_program(berth-tls DESTINATION libexec/berth SOURCES main.cpp USES berth_crypto)
