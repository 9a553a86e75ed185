target_sources(berth_provider PRIVATE
  api.cpp canary.cpp choices.cpp cluster.cpp credentials.cpp guest_maps.cpp images.cpp
  kubeconfig.cpp kubernetes_provider.cpp manifests.cpp mirror.cpp pod.cpp policies.cpp registry.cpp
  relay_stream.cpp)
target_link_libraries(berth_provider PUBLIC berth_compiler ${YAML_SHARED})
