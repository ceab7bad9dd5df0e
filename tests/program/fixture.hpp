#pragma once

#include <opyard/program.hpp>
#include <string>

#include "tests/program/formats/zip_writer.hpp"
#include "tests/programs/files.hpp"

namespace opyard::test {

// A program's archive, taken apart so that it can be changed and zipped again.
class Unzipped {
 public:
  explicit Unzipped(const std::string& name);

  const Members& members() const { return members_; }
  // The first member whose name ends so.
  std::string& member(std::string_view ending);
  void remove(std::string_view ending);
  // Replaces the first occurrence, which must exist.
  Unzipped& replace(std::string_view from, std::string_view to,
                    std::string_view ending = "models/model.json");

  // As an ordinary zip tool would write it: without alignment, and compressed at `level`.
  std::filesystem::path zip(int level = 0) const;

 private:
  Members::iterator find(std::string_view ending);

  Members members_;
  TempDir folder_;
};

class Programs : public Operators {
 protected:
  Programs() : Operators(bundled_runtime("threads = 1")) {}

  Program load(const std::string& name, Device device = Device::cpu()) const {
    return {runtime, program_file(name + ".pt2"), device};
  }

  // Against what eager PyTorch gave.
  static void expect_recorded_outputs(const Program& program, const std::string& name);
};

}  // namespace opyard::test
