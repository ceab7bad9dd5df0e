#include "program/formats/pt2_layout.hpp"

#include <algorithm>
#include <vector>

#include "core/support/fail.hpp"
#include "core/support/text.hpp"
#include "loader/system/file_kind.hpp"

namespace opyard::loader {
namespace {

std::string_view file_name_in(std::string_view member) {
  return member.substr(member.rfind('/') + 1);
}

[[noreturn]] void refuse_old_export(const Archive& archive, std::string_view versions) {
  archive.refuse(
      fmt::format("it is from PyTorch {}, which saved the weights as a pickle, and opyard never "
                  "reads one. Export the model again with PyTorch 2.9 or newer.",
                  versions));
}

[[noreturn]] void refuse_other_archive(const Archive& archive) {
  for (const auto& [name, member] : archive.members()) {
    if (file_name_in(name) == "serialized_exported_program.json") {
      refuse_old_export(archive, "2.7 or older");
    }
    if (name.ends_with(".pt2")) {
      archive.refuse(
          fmt::format("it is a zip archive that holds {}. Unzip it, and name that file.", name));
    }
  }
  for (const auto& [name, member] : archive.members()) {
    if (const std::optional<FileKind> kind = kind_of_zip(name)) {
      archive.refuse(fmt::format("it is {}, and not a .pt2 file. {}", kind->name, kHowToExport));
    }
  }
  archive.refuse(fmt::format("it is a zip archive, but no .pt2 file: it lacks archive_format. {}",
                             kHowToExport));
}

// PyTorch puts all members in one folder of any name. Zipping them again may add folders around
// that one, or leave it out.
std::string find_root(const Archive& archive) {
  std::vector<std::string> roots;
  for (const auto& [name, member] : archive.members()) {
    if (file_name_in(name) == "archive_format")
      roots.push_back(name.substr(0, name.rfind('/') + 1));
  }
  if (roots.empty()) refuse_other_archive(archive);
  std::string root = std::ranges::min(roots, {}, &std::string::size);
  for (const std::string& other : roots) {
    if (other.starts_with(root)) continue;
    archive.refuse(
        fmt::format("it holds several exports, in {} and {}. Zip one folder alone.", root, other));
  }
  return root;
}

void require_version(const Archive& archive, const std::string& root) {
  for (const auto& [name, wanted] :
       {std::pair{"archive_format", "pt2"}, {"archive_version", "0"}, {"byteorder", "little"}}) {
    const SharedBytes found = archive.read(root + name);
    if (found.bytes == wanted) continue;
    archive.refuse(fmt::format("its {} is \"{}\", and this opyard reads only \"{}\".", name,
                               found.bytes.substr(0, 40), wanted));
  }
}

bool has_folder(const Archive& archive, const std::string& folder) {
  const auto first = archive.members().lower_bound(folder);
  return first != archive.members().end() && first->first.starts_with(folder);
}

[[noreturn]] void refuse_without_model(const Archive& archive, const std::string& root) {
  for (const auto& [folder, maker] :
       {std::pair{"data/aotinductor/", "AOTInductor"}, {"data/executorch/", "ExecuTorch"}}) {
    if (!has_folder(archive, root + folder)) continue;
    archive.refuse(
        fmt::format("it is an {} package, which holds compiled code and no graph. Give the "
                    "exported program to torch.export.save() instead of compiling it.",
                    maker));
  }
  archive.refuse(fmt::format("it holds no exported program, which would be models/model.json. {}",
                             kHowToExport));
}

// torch.export.save() calls it "model", and package_pt2() what the user likes.
std::string find_model(const Archive& archive, const std::string& root) {
  const std::string folder = root + "models/";
  std::vector<std::string> models;
  for (const auto& [name, member] : archive.members()) {
    if (!name.starts_with(folder) || !name.ends_with(".json")) continue;
    models.push_back(name.substr(folder.size(), name.rfind('.') - folder.size()));
  }
  if (models.empty()) refuse_without_model(archive, root);
  if (models.size() == 1) return models[0];
  if (std::ranges::count(models, "model") == 1) return "model";
  archive.refuse(
      fmt::format("it holds several programs, {}. Save one alone.", core::list_in_words(models)));
}

}  // namespace

Pt2Layout find_layout(const Archive& archive) {
  const std::string root = find_root(archive);
  const std::string model = find_model(archive, root);
  Pt2Layout layout{fmt::format("{}models/{}.json", root, model),
                   fmt::format("{}data/weights/{}_weights_config.json", root, model),
                   fmt::format("{}data/constants/{}_constants_config.json", root, model)};
  for (const auto& [folder, config] :
       {std::pair{"weights", layout.weights}, {"constants", layout.constants}}) {
    if (!archive.members().contains(config) &&
        archive.members().contains(fmt::format("{}data/{}/{}.pt", root, folder, model))) {
      refuse_old_export(archive, "2.8");
    }
  }
  require_version(archive, root);
  return layout;
}

}  // namespace opyard::loader
