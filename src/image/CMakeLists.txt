# What the CLI shares with the broker, and so links no shared library.
berth_library(context SOURCES context.cpp context_folder.cpp dockerignore.cpp
  USES berth_archive berth_profile berth_tree)

berth_library(image
  SOURCES bundle.cpp digest.cpp dockerfile.cpp extent.cpp manifests.cpp recipe.cpp
    recipe_files.cpp recipe_words.cpp source.cpp
  USES berth_context berth_json OpenSSL::Crypto ${ARCHIVE_SHARED})
