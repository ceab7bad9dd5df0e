#include "torch_stable/linking/loaded_library.hpp"

#include <algorithm>
#include <array>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>

#include "common/fail.hpp"
#include "torch_stable/linking/imports.hpp"
#include "torch_stable/linking/search.hpp"
#include "torch_stable/linking/substitutes.hpp"

namespace opyard::torch_stable {
namespace {

using Path = std::filesystem::path;
using Folders = std::vector<std::string>;

bool is_libtorch(const std::string& needed) {
  constexpr std::array kNames = {"libc10",
                                 "libc10_cuda",
                                 "libshm",
                                 "libtorch",
                                 "libtorch_cpu",
                                 "libtorch_cuda",
                                 "libtorch_cuda_linalg",
                                 "libtorch_global_deps",
                                 "libtorch_nvshmem",
                                 "libtorch_python"};
  const std::string name = Path(needed).filename();
  return std::ranges::count(kNames, name.substr(0, name.find(".so"))) > 0;
}

template <class Work>
auto blaming(const Path& path, const Work& work) try {
  return work();
} catch (const std::exception& error) {
  common::fail(OY_PLUGIN_FAILED, "cannot load the library {}: {}", path.native(), error.what());
} catch (...) {
  common::fail(OY_PLUGIN_FAILED,
               "cannot load the library {}: it threw an exception that is not a std::exception.",
               path.native());
}

// A library is loaded again if it or its place, its dependencies or the absent ones differ. CUDA's
// runtime does not count, since PyTorch may bring one between two loads.
bool is_same_load(const LoadedLibrary& a, const LoadedLibrary& b) {
  const auto with_torch = [](std::vector<const LoadedLibrary*> all) {
    std::erase_if(all, [](const LoadedLibrary* each) {
      return CudaLibrary::named(each->path.filename().native()) != nullptr;
    });
    return all;
  };
  std::error_code ignored;
  return a.version == b.version && a.absent_cuda == b.absent_cuda &&
         std::filesystem::equivalent(a.path.parent_path(), b.path.parent_path(), ignored) &&
         with_torch(a.dependencies) == with_torch(b.dependencies);
}

void gather_mappings(const LoadedLibrary& library, std::vector<const Mapping*>& mappings) {
  for (const LoadedLibrary* dependency : library.dependencies) {
    if (std::ranges::count(mappings, &dependency->mapping) > 0) continue;
    gather_mappings(*dependency, mappings);
    mappings.push_back(&dependency->mapping);
  }
}

// Whether the dynamic linker would miss this file, which it would find from the original library.
bool is_out_of_reach(const std::string& needed, const Path& found) {
  return needed.starts_with('$') || (!fits_in_a_list(found.parent_path()) && !is_loaded(needed));
}

// What becomes of the libraries that one file needs. The dynamic linker finds all the others.
struct Needs {
  std::vector<std::string> implied;                 // treated as if the file named them
  std::map<std::string, std::string> replacements;  // empty for one that is left out
  std::vector<const CudaLibrary*> absent;
};

class Loader {
 public:
  Loader(std::list<LoadedLibrary>& known, std::span<const Path> files) : known_(known) {
    for (const Path& path : files) {
      blaming(path, [&] {
        if (!path.is_absolute()) common::fail(OY_PLUGIN_FAILED, "its path is not absolute.");
        const File file(path);
        for (const std::string& soname : ElfFile(file).texts_of(DT_SONAME)) listed_[soname] = path;
        listed_[path.filename()] = path;
      });
    }
  }

  std::vector<const LoadedLibrary*> load_all(std::span<const Path> files) && {
    for (const Path& path : files) {
      if (blaming(path, [&] { return uses_torch(path, {}); })) load(path, {});
    }
    for (const Path& path : files) blaming(path, [&] { require_used(path); });
    return std::move(in_order_);
  }

 private:
  void require_used(const Path& path) const {
    if (CudaLibrary::named(path.filename().native()) != nullptr) return;
    if (std::ranges::count(in_order_, File(path).version(), &LoadedLibrary::version) > 0) return;
    common::fail(OY_PLUGIN_FAILED,
                 "it does not use PyTorch's stable ABI, and no other listed library needs it. "
                 "List the file that registers the operators.");
  }

  std::optional<Path> find(const std::string& name, const SearchPath& search_path) const {
    const auto listed = listed_.find(name);
    return listed != listed_.end() ? listed->second : search_path.find(name);
  }

  // By itself, or through a library that it needs.
  bool uses_torch(const Path& path, const Folders& inherited) {
    const auto [answer, is_new] = uses_torch_.try_emplace(path.lexically_normal(), false);
    if (!is_new) return answer->second;
    const File file(path);
    const ElfFile elf(file);
    const std::vector<std::string> needed = elf.texts_of(DT_NEEDED);
    const SearchPath search_path(elf, path, inherited);
    const auto leads_to_torch = [&](const std::string& name) {
      const std::optional<Path> found = find(name, search_path);
      return found && uses_torch(*found, search_path.rpath);
    };
    return answer->second = elf.strings.find("aoti_torch_") != std::string::npos ||
                            std::ranges::any_of(needed, is_libtorch) ||
                            std::ranges::any_of(needed, leads_to_torch);
  }

  const LoadedLibrary& load(const Path& path, const Folders& inherited) {
    return *blaming(path, [&] {
      const File file(path);
      LoadedLibrary library{.path = path, .version = file.version()};
      if (std::ranges::count(under_way_, library.version) > 0) {
        common::fail(OY_PLUGIN_FAILED, "it needs itself. Link the libraries without a cycle.");
      }
      const ElfFile elf(file);
      const SearchPath search_path(elf, path, inherited);
      under_way_.push_back(library.version);
      const Needs needs = load_needs(elf, search_path, library);
      under_way_.pop_back();

      auto loaded = std::ranges::find_if(
          known_, [&](const LoadedLibrary& each) { return is_same_load(each, library); });
      if (loaded == known_.end()) {
        map(file, search_path, needs, library);
        loaded = known_.insert(loaded, std::move(library));
      }
      if (std::ranges::count(in_order_, &*loaded) == 0) in_order_.push_back(&*loaded);
      return &*loaded;
    });
  }

  Needs load_needs(const ElfFile& elf, const SearchPath& search_path, LoadedLibrary& library) {
    Needs needs;
    const auto note_absent = [&](const std::string& names) {
      if (library.absent_cuda.find(names) != std::string::npos) return;
      library.absent_cuda += (library.absent_cuda.empty() ? "" : ", ") + names;
    };
    std::vector<std::string> names = elf.texts_of(DT_NEEDED);
    needs.implied = implied_cuda_libraries(names);
    names.insert(names.end(), needs.implied.begin(), needs.implied.end());
    for (const std::string& name : names) {
      const CudaLibrary* cuda = CudaLibrary::named(name);
      if (is_libtorch(name) || (cuda != nullptr && !imports_from(elf, *cuda))) {
        needs.replacements[name];
        continue;
      }
      if (cuda != nullptr && is_loaded(name)) continue;
      const std::optional<Path> found = find(name, search_path);
      if (!found && cuda != nullptr) {
        needs.replacements[name];
        needs.absent.push_back(cuda);
        note_absent(name);
      } else if (found && is_private(name, *found, search_path)) {
        const LoadedLibrary& dependency = load(*found, search_path.rpath);
        needs.replacements[name] = dependency.mapping.name;
        library.dependencies.push_back(&dependency);
        note_absent(dependency.absent_cuda);
      } else if (found && is_out_of_reach(name, *found)) {
        needs.replacements[name] = *found;
      }
    }
    return needs;
  }

  // A PyTorch that is imported later must get the CUDA runtime that it ships, and not this one.
  bool is_private(const std::string& name, const Path& path, const SearchPath& search_path) {
    const CudaLibrary* cuda = CudaLibrary::named(name);
    if (listed_.contains(name)) return true;
    return cuda != nullptr ? cuda->is_runtime() : uses_torch(path, search_path.rpath);
  }

  static bool imports_from(const ElfFile& elf, const CudaLibrary& cuda) {
    const SymbolTable table(elf);
    return std::ranges::any_of(table.uses(), [&](const SymbolUse& symbol) {
      return symbol.is_import() && cuda.defines(symbol.name());
    });
  }

  static void map(const File& file, const SearchPath& search_path, const Needs& needs,
                  LoadedLibrary& library) {
    PrivateCopy copy(file, library.version);
    for (const std::string& name : needs.implied) copy.add_needed(name);
    for (const auto& [name, other] : needs.replacements) copy.replace_needed(name, other);
    copy.set_search_path(search_path);
    std::vector<const Mapping*> mappings;
    gather_mappings(library, mappings);
    bind_symbols(copy, mappings, needs.absent);
    const Recorder recorder(library.blocks);
    library.mapping = std::move(copy).load();
  }

  std::list<LoadedLibrary>& known_;
  std::map<std::string, Path> listed_;  // by the names under which others may need them
  std::map<Path, bool> uses_torch_;
  std::vector<File::Version> under_way_;
  std::vector<const LoadedLibrary*> in_order_;
};

}  // namespace

std::vector<const LoadedLibrary*> load_libraries(std::span<const Path> files) {
  static std::mutex mutex;
  static auto& known = *new std::list<LoadedLibrary>;  // kernels may run while the process exits
  const std::lock_guard lock(mutex);
  return Loader(known, files).load_all(files);
}

}  // namespace opyard::torch_stable
