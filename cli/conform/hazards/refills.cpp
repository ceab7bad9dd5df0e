#include "cli/conform/hazards/refills.hpp"

#include <algorithm>

#include "cli/conform/fault.hpp"
#include "cli/conform/hazards/device_bytes.hpp"
#include "cli/conform/hazards/launch.hpp"

namespace opyard::cli::conform {
namespace {

constexpr size_t kPieces = 48;
constexpr size_t kQuickPieces = 4;

bool only_reads(const Piece& piece) {
  const auto& parameters = piece.subject->target.schema().arguments;
  return !piece.has_host_tensors &&
         std::ranges::all_of(parameters, [](const auto& each) { return each.alias.empty(); });
}

// Only larger tensors are worth a kernel's packing or remembering.
std::vector<const Piece*> largest_pieces(const Repertoire& repertoire) {
  std::vector<const Piece*> pieces;
  for (const Piece& piece : repertoire.pieces) {
    if (only_reads(piece)) pieces.push_back(&piece);
  }
  std::ranges::stable_sort(pieces, std::greater(), &Piece::elements);
  const auto is_as_large = [](const Piece* a, const Piece* b) {
    return a->elements == b->elements;
  };
  pieces.erase(std::ranges::unique(pieces, is_as_large).begin(), pieces.end());
  pieces.resize(std::min(pieces.size(), repertoire.is_quick ? kQuickPieces : kPieces));
  return pieces;
}

std::string refill(const Repertoire& repertoire, const Piece& piece) {
  const Take first(repertoire, piece, 0);
  const Take second(repertoire, piece, 1);
  if (!is_valid(first) || !is_valid(second)) return "";
  Launch launch(first);
  launch.start();
  const std::vector<Tensor> storages = launch.read_storages();
  const std::vector<Tensor> contents = Launch(second).read_storages();
  for (size_t i = 0; i < storages.size(); ++i) {
    if (storages[i].numel() > 0) DeviceBytes::copy(storages[i], contents[i]);
  }
  const Outputs outputs = fetched(launch.start());
  const Outputs alone = outputs_alone(second);
  if (outputs.empty() || alone.empty()) return "";
  return difference_from(alone, outputs, second, repertoire.bundled);
}

void try_refills(const Repertoire& repertoire) {
  for (const Piece* piece : largest_pieces(repertoire)) {
    const std::string difference = refill(repertoire, *piece);
    if (difference.empty()) continue;
    throw Fault("lifetime",
                "with new values in the memory of the last call, {}\nA kernel must not know a "
                "tensor by its address or handle. To pack a weight once, bind a pattern.",
                difference);
  }
}

}  // namespace

std::vector<Exercise> refills_for(const std::shared_ptr<const Repertoire>& repertoire) {
  if (!is_added(repertoire->pieces.front().subject->target.device) ||
      std::ranges::none_of(repertoire->pieces, only_reads)) {
    return {};
  }
  return {{"(with new values in the same memory)", [=] { try_refills(*repertoire); }}};
}

}  // namespace opyard::cli::conform
