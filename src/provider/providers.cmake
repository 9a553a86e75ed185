# Every provider, as NAME, or as FOLDER/NAME where a folder has several. The build, the registry and
# the profile compiler follow this list. The first is the default, and each comes after any that its
# Kind is `built_on` or `builds_on`.
set(providers
  native
  local
  docker
  vm
  kubernetes
  hosted/daytona
  hosted/e2b
  hosted/modal
  hosted/opencomputer
  hosted/vercel
)

list(TRANSFORM providers REPLACE ".*/" "" OUTPUT_VARIABLE provider_names)
list(TRANSFORM providers REPLACE "/.*" "" OUTPUT_VARIABLE provider_folders)
list(REMOVE_DUPLICATES provider_folders)
