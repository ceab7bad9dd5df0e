// Registering definitions, kernels, fallbacks, device types and layers.
#pragma once

#include <opyard/plugin.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <opyard/cxx/error.hpp>
#include <opyard/cxx/kernel.hpp>
#include <opyard/cxx/operator.hpp>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace opyard {

// The built-in dispatch keys. Any other is written as text, in any letter case.
namespace key {
inline constexpr const char* CPU = "CPU";
inline constexpr const char* CUDA = "CUDA";
inline constexpr const char* Meta = "Meta";
inline constexpr const char* BackendSelect = "BackendSelect";
inline constexpr const char* Autograd = "Autograd";
inline constexpr const char* CompositeImplicitAutograd = "CompositeImplicitAutograd";
inline constexpr const char* CompositeExplicitAutograd = "CompositeExplicitAutograd";
inline constexpr const char* CompositeExplicitAutogradNonFunctional =
    "CompositeExplicitAutogradNonFunctional";
inline constexpr const char* CompositeDecomposition = "CompositeDecomposition";
}  // namespace key

// As a default argument, the place of the call. (Clang 14 has no std::source_location.)
struct Source {
  explicit Source(const char* file = __builtin_FILE(), uint32_t line = __builtin_LINE()) noexcept
      : file(file), line(line) {}

  const char* file;
  uint32_t line;
};

struct ArgumentDTypes {
  size_t argument;  // its place in the schema, from 0
  std::vector<DType> dtypes;
};

struct KernelOptions {
  std::vector<DType> dtypes{};  // calls with a tensor of another dtype are declined; empty for all
  std::string schema{};         // the whole schema that it was written for, if that matters
  uint32_t flags = 0;           // OY_KERNEL_*
  std::vector<ArgumentDTypes> argument_dtypes{};  // for these arguments, in the place of `dtypes`
  std::vector<oy_need> needs{};                   // of a decomposition
};

// PyTorch's, such as "needs_fixed_stride_order", or your own with a dot.
using Tags = std::vector<std::string>;

enum class LibraryKind : uint32_t {
  Fragment = OY_LIBRARY_FRAGMENT,
  Def = OY_LIBRARY_DEF,
  Impl = OY_LIBRARY_IMPL,
};

namespace detail {

template <class F>
inline constexpr bool kIsBoxed = std::is_invocable_r_v<oy_error*, const F&, const Call&, oy_value*>;

template <class Descriptor>
Descriptor describe(Source source) noexcept {
  Descriptor descriptor{};
  descriptor.struct_size = sizeof descriptor;
  descriptor.file = source.file;
  descriptor.line = source.line;
  return descriptor;
}

template <class F>
oy_kernel hold(F callable, Source source) {
  auto kernel = describe<oy_kernel>(source);
  if constexpr (!kIsBoxed<F>) kernel.signature = AdapterFor<F>::signature_text();
  kernel.function = [](const oy_call* call, const oy_value* arguments,
                       oy_value* results) -> oy_error* {
    const F& function = *static_cast<const F*>(call->state);
    if constexpr (kIsBoxed<F>) {
      try {
        return function(Call(call, arguments), results);
      } catch (...) {
        return caught_error(call->host, OY_KERNEL_FAILED);
      }
    } else {
      return AdapterFor<F>::run(function, call, arguments, results);
    }
  };
  kernel.state = new F(std::move(callable));
  kernel.destroy_state = [](void* state) { delete static_cast<F*>(state); };
  return kernel;
}

template <class Descriptor>
using Entry = oy_error* (*)(oy_library*, const Descriptor*, oy_registration*);

template <class Descriptor>
oy_registration submit(Entry<Descriptor> entry, oy_library* library, const Descriptor& descriptor) {
  oy_registration id = 0;
  check(entry(library, &descriptor, &id));
  return id;
}

inline std::vector<oy_dtype> c_dtypes(const std::vector<DType>& dtypes) {
  std::vector<oy_dtype> converted;
  converted.reserve(dtypes.size());
  for (const DType dtype : dtypes) converted.push_back(to_c(dtype));
  return converted;
}

inline oy_registration submit_kernel(Entry<oy_kernel> entry, oy_library* library, oy_kernel kernel,
                                     const KernelOptions& options) {
  const std::vector<oy_dtype> dtypes = c_dtypes(options.dtypes);
  std::vector<std::vector<oy_dtype>> lists;
  std::vector<oy_argument_dtypes> by_argument;
  for (const ArgumentDTypes& each : options.argument_dtypes) {
    const std::vector<oy_dtype>& list = lists.emplace_back(c_dtypes(each.dtypes));
    by_argument.push_back({each.argument, list.data(), list.size()});
  }
  kernel.flags |= options.flags;
  const bool is_typed = kernel.signature != nullptr;
  if (kNotesAccess && is_typed && library->host->abi_minor >= 1) {
    kernel.flags |= OY_KERNEL_NOTES_ACCESS;
  }
  kernel.schema = options.schema.c_str();
  kernel.dtypes = dtypes.data();
  kernel.dtype_count = dtypes.size();
  kernel.argument_dtypes = by_argument.data();
  kernel.argument_dtype_count = by_argument.size();
  kernel.needs = options.needs.data();
  kernel.need_count = options.needs.size();
  return submit(entry, library, kernel);
}

inline std::vector<const char*> c_strings(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers(texts.size() + 1);
  for (size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].c_str();
  return pointers;
}

}  // namespace detail

// A view of an oy_library; it closes nothing by itself. An empty `key` means the library's own,
// or else CompositeImplicitAutograd.
class Library {
 public:
  explicit Library(oy_library* handle) noexcept : handle_(handle) {}

  oy_registration def(const std::string& schema, Source source = Source()) const {
    return def(schema, Tags(), source);
  }

  // Or a single tag in braces could also be taken for a Source.
  oy_registration def(const std::string& schema, std::initializer_list<std::string> tags,
                      Source source = Source()) const {
    return def(schema, Tags(tags), source);
  }

  oy_registration def(const std::string& schema, const Tags& tags, Source source = Source()) const {
    const std::vector<const char*> names = detail::c_strings(tags);
    auto definition = detail::describe<oy_definition>(source);
    definition.schema = schema.c_str();
    definition.tags = names.data();
    return detail::submit(host()->define, handle_, definition);
  }

  // Defines `name` with the schema inferred from the function, which it does not register.
  template <auto kFunction>
  oy_registration def(const std::string& name, const std::vector<std::string>& argument_names = {},
                      Source source = Source()) const {
    using Adapter = detail::AdapterFor<decltype(kFunction)>;
    return def(detail::infer_schema(name, Adapter::signature(), argument_names), source);
  }

  // Registers a function. Its types are checked against the definition.
  template <auto kFunction>
  oy_registration impl(const std::string& name, const std::string& key = {},
                       const KernelOptions& options = {}, Source source = Source()) const {
    using Adapter = detail::AdapterFor<decltype(kFunction)>;
    auto kernel = detail::describe<oy_kernel>(source);
    kernel.signature = Adapter::signature_text();
    kernel.function = [](const oy_call* call, const oy_value* arguments, oy_value* results) {
      return Adapter::run(kFunction, call, arguments, results);
    };
    return submit_kernel(kernel, name.c_str(), key, options);
  }

  // Registers a callable, which lives until its last call has returned. It is either typed, or
  // boxed: `oy_error* (const Call&, oy_value* results)`, by the rules of oy_kernel_fn.
  template <class F>
  oy_registration impl(const std::string& name, const std::string& key, F callable,
                       const KernelOptions& options = {}, Source source = Source()) const {
    return submit_kernel(detail::hold(std::move(callable), source), name.c_str(), key, options);
  }

  // Registers a boxed callable for every operator that has no kernel at `key`.
  template <class F>
  oy_registration fallback(const std::string& key, F callable, const KernelOptions& options = {},
                           Source source = Source()) const {
    static_assert(detail::kIsBoxed<F>,
                  "A fallback is `oy_error* (const Call&, oy_value* results)`.");
    return submit_kernel(detail::hold(std::move(callable), source), nullptr, key, options);
  }

  // Makes one operator skip `key`.
  oy_registration fallthrough(const std::string& name, const std::string& key,
                              Source source = Source()) const {
    return submit_kernel(detail::describe<oy_kernel>(source), name.c_str(), key,
                         {.flags = OY_KERNEL_FALLTHROUGH});
  }

  // Makes every operator that has no kernel at `key` skip it.
  oy_registration fallthrough_all(const std::string& key, Source source = Source()) const {
    return submit_kernel(detail::describe<oy_kernel>(source), nullptr, key,
                         {.flags = OY_KERNEL_FALLTHROUGH});
  }

  oy_registration add_device_type(const std::string& name, Source source = Source()) const {
    auto type = detail::describe<oy_device_type>(source);
    type.name = name.c_str();
    return detail::submit(host()->add_device_type, handle_, type);
  }

  oy_registration add_device_type(const std::string& name, oy_device_driver driver,
                                  Source source = Source()) const {
    return add_device_type(name, driver, std::initializer_list<DType>(), source);
  }

  // No kernel of the device gets a tensor of any dtype but these.
  oy_registration add_device_type(const std::string& name, oy_device_driver driver,
                                  std::initializer_list<DType> dtypes,
                                  Source source = Source()) const {
    driver.struct_size = sizeof driver;
    const std::vector<oy_dtype> listed = detail::c_dtypes(dtypes);
    auto type = detail::describe<oy_device_type>(source);
    type.name = name.c_str();
    type.driver = &driver;
    type.dtypes = listed.data();
    type.dtype_count = listed.size();
    return detail::submit(host()->add_device_type, handle_, type);
  }

  // Runs the operators that a device type lacks on the CPU.
  oy_registration cpu_fallback(const std::string& key, Source source = Source()) const {
    auto kernel = detail::describe<oy_kernel>(source);
    kernel.function = host()->devices->cpu_fallback;
    return submit_kernel(kernel, nullptr, key, {});
  }

  oy_registration add_layer(const std::string& name, uint32_t flags = 0,
                            Source source = Source()) const {
    auto layer = detail::describe<oy_layer>(source);
    layer.name = name.c_str();
    layer.flags = flags;
    return detail::submit(host()->add_layer, handle_, layer);
  }

  void release(oy_registration id) const noexcept { host()->release(handle_, id); }

  // A nested library, which lasts as long as this one unless it is closed.
  Library open(LibraryKind kind, const std::string& ns, const std::string& key = {},
               Source source = Source()) const {
    auto spec = detail::describe<oy_library_spec>(source);
    spec.kind = static_cast<uint32_t>(kind);
    spec.ns = ns.c_str();
    spec.key = key.c_str();
    oy_library* nested = nullptr;
    check(host()->library_open(handle_, &spec, &nested));
    return Library(nested);
  }
  void close() noexcept {
    const oy_host* table = host();
    table->library_close(std::exchange(handle_, nullptr));
  }

  // One of the plugin's options from the manifest. Throws if it is there with another type.
  template <class T>
  std::optional<T> option(const std::string& name) const {
    const oy_value* value = host()->option(handle_, name.c_str());
    if (value == nullptr) return std::nullopt;
    if constexpr (std::is_same_v<T, double>) {
      if (value->tag == OY_TAG_INT) return static_cast<double>(value->as_int);
    }
    if (!detail::Convert<T>::fits(*value)) {
      throw Error(OY_TYPE_MISMATCH,
                  "the option \"" + name + "\" must be of type " + detail::Convert<T>::type());
    }
    return detail::Convert<T>::read(*value);
  }

  void log(oy_log_level level, const std::string& message) const noexcept {
    host()->log(handle_, level, message.c_str());
  }

  const oy_host* host() const noexcept { return handle_->host; }
  RuntimeRef runtime() const noexcept { return {host(), handle_->runtime}; }
  oy_library* get() const noexcept { return handle_; }

 private:
  oy_registration submit_kernel(oy_kernel kernel, const char* name, const std::string& key,
                                const KernelOptions& options) const {
    kernel.op = name;
    kernel.key = key.c_str();
    return detail::submit_kernel(name != nullptr ? host()->implement : host()->fallback, handle_,
                                 kernel, options);
  }

  oy_library* handle_;
};

}  // namespace opyard
