berth_library(egress
  SOURCES address.cpp company_proxy.cpp credential.cpp decision.cpp dialer.cpp dns.cpp gateway.cpp
          gateway_http.cpp grant.cpp names.cpp rule.cpp
  USES berth_crypto berth_http berth_profile)
