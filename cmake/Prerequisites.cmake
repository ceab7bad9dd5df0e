# pip cannot install system packages, so its build names all that are missing at once.
set(missing "")
foreach(need
    boost/crc.hpp=libboost-dev CLI/CLI.hpp=libcli11-dev oneapi/dnnl/dnnl.h=libdnnl-dev
    fmt/core.h=libfmt-dev hwy/highway.h=libhwy-dev spdlog/logger.h=libspdlog-dev
    openssl/evp.h=libssl-dev toml++/toml.h=libtomlplusplus-dev nlohmann/json.hpp=nlohmann-json3-dev
    yaml-cpp/yaml.h=libyaml-cpp-dev isa-l/crc.h=libisal-dev zip.h=libzip-dev
    rapidjson/reader.h=rapidjson-dev xxhash.h=libxxhash-dev)
  string(REPLACE "=" ";" need ${need})
  list(POP_FRONT need header package)
  unset(folder)
  find_path(folder ${header} NO_CACHE)
  if(NOT folder)
    string(APPEND missing " ${package}")
  endif()
endforeach()
if(missing)
  message(FATAL_ERROR "opyard is built against system libraries, and some are missing. "
    "On Debian, install them with:\n  apt-get install${missing}\n")
endif()
