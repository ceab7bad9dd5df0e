// libFuzzer's entry points for the target FUZZ_TARGET. `--seeds=FOLDER` writes its seeds there.
#include <cstdint>
#include <fstream>
#include <span>

#include "tests/fuzz/target.hpp"

namespace {

const opyard::fuzz::Target kTarget = opyard::fuzz::FUZZ_TARGET();

void write_seeds(const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  size_t count = 0;
  for (size_t parser = 0; parser < kTarget.size(); ++parser) {
    for (const std::string& seed : seeds_of(kTarget, parser)) {
      std::ofstream(folder / ("seed-" + std::to_string(count++)), std::ios::binary) << seed;
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  constexpr std::string_view kOption = "--seeds=";
  for (const std::string_view word : std::span(*arguments, *count)) {
    if (word.starts_with(kOption)) write_seeds(word.substr(kOption.size()));
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  run(kTarget, {reinterpret_cast<const char*>(bytes), size});
  return 0;
}
