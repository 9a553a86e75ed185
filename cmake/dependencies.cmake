find_package(Boost 1.81 CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto SSL)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_path(FMT_HEADERS fmt/core.h REQUIRED)

# berthd takes libarchive whole, for its decompressors. The programs that must start quickly, or
# run inside any image, link only its tar code, statically, and only SHA-256 of libcrypto.
find_library(ARCHIVE_SHARED archive REQUIRED)
find_library(ARCHIVE_STATIC libarchive.a REQUIRED)
find_library(CRYPTO_STATIC libcrypto.a REQUIRED)
find_path(YAML_HEADERS yaml-cpp/yaml.h REQUIRED)
find_library(YAML_SHARED yaml-cpp REQUIRED)
find_library(YAML_STATIC libyaml-cpp.a REQUIRED)
find_library(ZSTD zstd REQUIRED)
find_library(SECCOMP_STATIC libseccomp.a REQUIRED)
find_library(PCRE2_STATIC libpcre2-8.a REQUIRED)
find_library(ZLIB z REQUIRED)
