#pragma once

#include <unistd.h>

#include <array>
#include <stdexcept>
#include <string>

#include "loader/system/descriptor.hpp"

namespace opyard::test {

inline std::string path_of(const loader::Descriptor& descriptor) {
  return "/dev/fd/" + std::to_string(descriptor.get());
}

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) throw std::runtime_error("cannot make a pipe");
    reader.reset(ends[0]);
    writer.reset(ends[1]);
  }

  loader::Descriptor reader;
  loader::Descriptor writer;
};

}  // namespace opyard::test
