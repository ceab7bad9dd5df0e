#include <algorithm>
#include <memory>

#include "cli/conform/hazards/chains.hpp"
#include "cli/conform/hazards/exercises.hpp"
#include "cli/conform/hazards/races.hpp"
#include "cli/conform/hazards/refills.hpp"

namespace opyard::cli::conform {

std::vector<Exercise> exercises_for_kernel(Repertoire repertoire) {
  // What passes through another kernel must come out the same, and a denormal need not.
  std::erase_if(repertoire.pieces, [](const Piece& piece) {
    return piece.sample.text.find(":tiny") != std::string::npos;
  });
  if (repertoire.pieces.empty()) return {};
  const auto shared = std::make_shared<const Repertoire>(std::move(repertoire));
  std::vector<Exercise> exercises = chains_for(shared);
  std::ranges::move(refills_for(shared), std::back_inserter(exercises));
  std::ranges::move(races_for(shared), std::back_inserter(exercises));
  return exercises;
}

}  // namespace opyard::cli::conform
