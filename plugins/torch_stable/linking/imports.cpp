#include "torch_stable/linking/imports.hpp"

#include <cxxabi.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/fail.hpp"
#include "torch_stable/abi/functions.hpp"

namespace opyard::torch_stable {
namespace {

// Whether a mangled name is in one of libtorch's namespaces, or is the table or type of one that
// is.
bool is_unstable(std::string_view name) {
  const size_t first = name.find_first_of("0123456789");
  if (!name.starts_with("_Z") || first == std::string_view::npos) return false;
  // These begin a nested name, or qualify a member function. Others abbreviate a part of std.
  if (std::string_view("NKRO").find(name[first - 1]) == std::string_view::npos) return false;
  name.remove_prefix(first);
  return name.starts_with("2at") || name.starts_with("3c10") || name.starts_with("4c10d") ||
         name.starts_with("5torch") || name.starts_with("6caffe2");
}

std::string demangled(const char* name) {
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  const std::string_view whole = text != nullptr ? text.get() : name;
  return std::string(whole.substr(0, whole.find('(')));
}

std::string list_of(std::vector<std::string> names, size_t most) {
  std::ranges::sort(names);
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), most); ++i) text += (i > 0 ? ", " : "") + names[i];
  if (names.size() > most) text += " and " + std::to_string(names.size() - most) + " more";
  return text;
}

class Binder {
 public:
  Binder(std::span<const Mapping* const> dependencies, std::span<const CudaLibrary* const> absent)
      : dependencies_(dependencies), absent_(absent) {}

  void bind(const SymbolUse& symbol) {
    if (symbol.is_import()) return bind_import(symbol);
    // What the language runtimes define, such as operator new, is one for the whole process.
    if (cxx_runtime_ != nullptr && dlsym(cxx_runtime_.get(), symbol.name()) != nullptr) return;
    // An inline function's static variable is one for a library and those that it needs.
    void* shared = symbol.is_weak() ? from_dependency(symbol.name()) : nullptr;
    shared != nullptr ? symbol.bind_to(shared) : symbol.bind_to_own();
  }

  void require_all_bound() const {
    constexpr size_t kMostMangled = 5;
    if (!unstable_.empty()) {
      common::fail(OY_PLUGIN_FAILED,
                   "it uses libtorch's C++ ABI, which is not stable: {}. Build it with only the "
                   "headers of torch/csrc/stable and torch/headeronly.",
                   list_of(unstable_, kMostMangled));
    }
    if (lacking_.empty()) return;
    common::fail(OY_PLUGIN_FAILED,
                 "it calls functions of PyTorch's C ABI that this opyard lacks: {}. Upgrade "
                 "opyard, or build the library without them, for a TORCH_TARGET_VERSION of at "
                 "most 2.14.",
                 list_of(lacking_, lacking_.size()));
  }

 private:
  void bind_import(const SymbolUse& symbol) {
    const char* name = symbol.name();
    if (void* address = address_for(name)) return symbol.bind_to(address);
    const bool is_cxx = is_unstable(name);
    if (!is_cxx && !is_function_name(name)) return;
    if (symbol.is_weak()) return symbol.bind_to(nullptr);  // or a real libtorch would serve it
    (is_cxx ? unstable_ : lacking_).push_back(is_cxx ? demangled(name) : name);
  }

  void* address_for(const char* name) const {
    if (void* function = find_function(name)) return function;
    if (void* function = substitute_for(name)) return function;
    if (void* address = from_dependency(name)) return address;
    const auto defines_it = [&](const CudaLibrary* library) { return library->defines(name); };
    return std::ranges::any_of(absent_, defines_it) ? absent_cuda_function(name) : nullptr;
  }

  void* from_dependency(const char* name) const {
    for (const Mapping* dependency : dependencies_) {
      if (void* address = dependency->find(name)) return address;
    }
    return nullptr;
  }

  std::span<const Mapping* const> dependencies_;
  std::span<const CudaLibrary* const> absent_;
  // A search of it goes on to the C library.
  std::unique_ptr<void, int (*)(void*)> cxx_runtime_{
      dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD), dlclose};
  std::vector<std::string> unstable_;
  std::vector<std::string> lacking_;
};

}  // namespace

void bind_symbols(PrivateCopy& copy, std::span<const Mapping* const> dependencies,
                  std::span<const CudaLibrary* const> absent) {
  Binder binder(dependencies, absent);
  for (const SymbolUse& symbol : copy.symbols()) binder.bind(symbol);
  binder.require_all_bound();

  // A library may count on libtorch to bring these.
  copy.add_needed("libstdc++.so.6");
  const auto is_openmps = [](const SymbolUse& symbol) {
    const std::string_view name = symbol.name();
    return symbol.is_import() && (name.starts_with("GOMP_") || name.starts_with("omp_"));
  };
  if (std::ranges::any_of(copy.symbols(), is_openmps)) copy.add_needed("libgomp.so.1");
}

}  // namespace opyard::torch_stable
