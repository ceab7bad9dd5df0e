#include <cstdio>
#include <exception>

#include "core/support/text.hpp"
#include "loader/plugin/inspect.hpp"
#include "program/workload_request.hpp"

int main(int argc, char** argv) {
  try {
    return opyard::loader::serve_inspection({argv + 1, argv + argc},
                                            opyard::loader::survey_workload);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "opyard-helper: %s\n", opyard::core::printable(error.what()).c_str());
    return 2;
  }
}
