#include "tests/fuzz/seeds.hpp"

#include <algorithm>
#include <iomanip>
#include <set>
#include <sstream>

#include "tests/support/files.hpp"

namespace opyard::fuzz {
namespace fs = std::filesystem;

std::vector<fs::path> files_in(std::string_view folder, std::string_view extension) {
  std::vector<fs::path> files;
  for (const fs::path& path : fs::directory_iterator(test::source_dir() / folder)) {
    if (path.extension() == extension) files.push_back(path);
  }
  std::ranges::sort(files);
  return files;
}

Inputs contents_of(std::string_view folder, std::string_view extension) {
  Inputs contents;
  std::ranges::transform(files_in(folder, extension), std::back_inserter(contents),
                         test::read_file);
  return contents;
}

Inputs code_blocks_in(std::string_view page, std::string_view language) {
  const std::string text = test::read_file(test::source_dir() / page);
  const std::string opening = "```" + std::string(language) + '\n';
  Inputs blocks;
  for (size_t start = 0; (start = text.find(opening, start)) != std::string::npos;) {
    start += opening.size();
    blocks.push_back(text.substr(start, text.find("```", start) - start));
  }
  return blocks;
}

Inputs literals_in(std::string_view source, std::string_view part) {
  std::istringstream lines(test::read_file(test::source_dir() / source));
  std::set<std::string> literals;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream rest(line);
    for (std::string text; std::getline(rest, text, '"') && !rest.eof();) {
      rest.unget() >> std::quoted(text);
      if (text.find(part) != std::string::npos) literals.insert(text);
    }
  }
  return {literals.begin(), literals.end()};
}

Inputs joined(std::initializer_list<Inputs> parts) {
  Inputs all;
  for (const Inputs& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

}  // namespace opyard::fuzz
