berth_library(rules SOURCES address.cpp grant.cpp rule.cpp USES berth_profile)
berth_library(egress
  SOURCES company_proxy.cpp credential.cpp decision.cpp dialer.cpp dns.cpp gateway.cpp
          gateway_http.cpp names.cpp
  USES berth_crypto berth_http berth_rules)
