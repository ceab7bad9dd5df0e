#include "tests/loader/model/subject.hpp"

#include <fmt/core.h>

#include <opyard/autograd.hpp>

#include "tests/loader/plugin/site.hpp"

namespace opyard::test::model {
namespace {

struct KernelState {
  Entry entry;
  std::shared_ptr<std::vector<int>> ran;
};

oy_error* run_kernel(const oy_call* call, const oy_value* arguments, oy_value* results) {
  const auto& [entry, ran] = *static_cast<const KernelState*>(call->state);
  ran->push_back(entry.id);
  if (entry.deed == Deed::Declines) return call->host->declined;
  if (entry.deed == Deed::Redispatches) return call->host->redispatch(call, arguments, results);
  results[0] = oy_value_int(entry.id);
  return nullptr;
}

DType dtype_named(Name name) { return name == "float32" ? DType::Float32 : DType::Float64; }

// Every Name is a whole literal, and so ends in a NUL.
const char* text_or_null(Name name) { return name.empty() ? nullptr : &name.front(); }

oy_registration add_kernel(oy_library* library, const KernelState& state) {
  const Entry& entry = state.entry;
  const std::string schema = schema_of(entry.op, entry.form);
  const oy_dtype dtype = to_c(dtype_named(entry.dtype));
  const oy_kernel kernel{
      .struct_size = sizeof kernel,
      .flags = entry.deed == Deed::FallsThrough ? OY_KERNEL_FALLTHROUGH : OY_KERNEL_MIXED_DEVICES,
      .op = text_or_null(entry.op),
      .key = text_or_null(entry.key),
      .function = run_kernel,
      .state = new KernelState(state),
      .destroy_state = [](void* owned) { delete static_cast<KernelState*>(owned); },
      .schema = entry.form != Form::Unstated ? schema.c_str() : nullptr,
      .dtypes = entry.dtype.empty() ? nullptr : &dtype,
      .dtype_count = entry.dtype.empty() ? 0U : 1U};
  const oy_host& host = *library->host;
  oy_registration id = 0;
  check((entry.op.empty() ? host.fallback : host.implement)(library, &kernel, &id));
  return id;
}

Runtime start(const std::string& manifest) {
  oy_runtime_options options{};
  options.manifest_text = manifest.c_str();
  options.log = [](void*, oy_log_level, const char*) {};
  return Runtime(options);
}

template <class Body>
oy_code code_of(const Body& body) {
  try {
    body();
    return kFine;
  } catch (const Error& error) {
    return error.code();
  }
}

}  // namespace

Subject::Subject(const TempDir& folder)
    : folder_(folder), ran_(std::make_shared<std::vector<int>>()), runtime_(start("")) {}

Subject::Own Subject::add(oy_library* library, const Entry& entry) {
  const oy_host& host = *library->host;
  const char* key = text_or_null(entry.key);
  Own own;
  if (entry.is_kernel_or_fallback()) {
    own.id = add_kernel(library, {entry, ran_});
  } else if (entry.kind == Entry::Kind::Definition) {
    own.id = Library(library).def(schema_of(entry.op, entry.form));
  } else if (entry.kind == Entry::Kind::DeviceType) {
    const oy_device_type type{.struct_size = sizeof type, .name = key};
    check(host.add_device_type(library, &type, &own.id));
  } else if (entry.kind == Entry::Kind::Layer) {
    const oy_layer layer{.struct_size = sizeof layer, .flags = OY_LAYER_ALWAYS_ON, .name = key};
    check(host.add_layer(library, &layer, &own.id));
  } else {
    const oy_library_spec spec{.struct_size = sizeof spec, .kind = OY_LIBRARY_DEF, .ns = "demo"};
    check(host.library_open(library, &spec, &own.library));
  }
  return own;
}

void Subject::release(size_t place) {
  if (own_.empty()) return;
  const auto own = own_.begin() + static_cast<ptrdiff_t>(place % own_.size());
  if (own->library != nullptr) runtime_.host()->library_close(own->library);
  runtime_.host()->release(oy_runtime_library(runtime_.get()), own->id);
  own_.erase(own);
}

void Subject::install(const Plugin& plugin) {
  const auto open = [](void* context, oy_library* library) -> oy_error* {
    const File& file = *static_cast<const File*>(context);
    for (const Entry& entry : file.plugin.entries) file.subject->add(library, entry);
    return file.plugin.fails ? library->host->error_new(OY_INTERNAL, "as it was told") : nullptr;
  };
  File& file = files_[plugin.name];
  file = {{open, &file}, this, plugin};
}

// A plugin that should stay is installed too, so that opening it anew would show.
std::string Subject::settings_of(const Plugin& plugin, int edition) {
  install(plugin);
  return fmt::format(
      "priority = {}\nexclude = [{}]\noptional = {}\n"
      "options = {{ opener = {}, edition = {} }}\n",
      plugin.priority, plugin.exclude.empty() ? "" : fmt::format("'{}'", plugin.exclude),
      plugin.optional, reinterpret_cast<intptr_t>(&files_[plugin.name].opener), edition);
}

void Subject::deploy(const Manifest& manifest, bool restarts) {
  std::string text = "definitions = [";
  for (const Name op : manifest.definitions) {
    const std::filesystem::path file = folder_.path() / op;
    if (!exists(file)) folder_.write(op, schema_of(op, Form::Short));
    text += fmt::format("'''{}''', ", file.string());
  }
  text += "]\n[routes]\n";
  for (const auto& [pattern, to] : manifest.routes) text += fmt::format("'{}'='{}'\n", pattern, to);
  std::map<Name, int> editions = editions_;
  for (const Plugin& plugin : manifest.plugins) {
    int& edition = editions[plugin.name];
    if (!plugin.stays) edition = ++last_edition_;
    text += fmt::format("[plugins.{}]\npath = '''{}'''\n{}", plugin.name,
                        fixture("hollow").string(), settings_of(plugin, edition));
  }
  if (restarts) {
    runtime_ = start(text);
    own_.clear();
  } else {
    runtime_.reload_text(text);
  }
  editions_ = editions;
}

void Subject::change(const Step& step) {
  const std::string name(step.plugin.name);
  switch (step.kind) {
    case Step::Kind::Register:
      return own_.push_back(add(oy_runtime_library(runtime_.get()), step.entry));
    case Step::Kind::Release:
      return release(step.place);
    case Step::Kind::Load:
      return runtime_.load_plugin(name, fixture("hollow"),
                                  settings_of(step.plugin, editions_[step.plugin.name]));
    case Step::Kind::Unload:
      return runtime_.unload_plugin(name);
    case Step::Kind::Reload:
      install(step.plugin);
      return runtime_.reload_plugin(name);
    case Step::Kind::ReloadManifest:
    case Step::Kind::Restart:
      return deploy(step.manifest, step.kind == Step::Kind::Restart);
  }
}

oy_code Subject::take(const Step& step) {
  return code_of([&] { change(step); });
}

std::optional<Tensor> Subject::argument_on(Name backend, const Call& call) const {
  if (backend.empty()) return std::nullopt;
  const Device device = runtime_.device(std::string(backend));
  const DType dtype = dtype_named(call.dtype);
  if (device == Device::meta()) {
    return require_grad(runtime_.empty({}, dtype, device), call.needs_gradient);
  }
  // The added device types have no driver that could allocate.
  static double element = 0;
  oy_tensor_spec spec = Tensor::describe({}, dtype);
  spec.device = to_c(device);
  spec.runtime = runtime_.get();
  const oy_memory memory{sizeof memory, &element, sizeof element};
  oy_tensor* tensor = nullptr;
  check(runtime_.host()->tensor_wrap(&spec, &memory, &tensor));
  return require_grad(Tensor::adopt(tensor), call.needs_gradient);
}

Outcome Subject::outcome_of(const Call& call) {
  const Operator op = runtime_.handle(std::string(call.op));
  const std::optional<Tensor> x = argument_on(call.backends[0], call);
  const std::optional<Tensor> y = argument_on(call.backends[1], call);
  ran_->clear();
  const oy_code code = code_of([&] {
    // A result that is not the last kernel's shows as one more kernel.
    const auto result = static_cast<int>(op.call<int64_t>(x, y));
    if (ran_->empty() || ran_->back() != result) ran_->push_back(result);
  });
  return {*ran_, code};
}

std::multiset<std::string> Subject::findings() const {
  const Audit audit = runtime_.audit();
  std::multiset<std::string> found;
  for (const oy_finding* each : audit.findings()) {
    if (const Name kind = each->kind; kind == "dangling-impl" || kind == "schema-mismatch") {
      found.insert(fmt::format("{} {} {} {}", kind, each->plugin, each->op, each->key));
    }
  }
  return found;
}

std::set<std::string> Subject::loaded_plugins() const {
  std::set<std::string> names;
  for (const PluginInfo& plugin : runtime_.plugins()) {
    if (plugin.status == "loaded") names.insert(plugin.name);
  }
  return names;
}

}  // namespace opyard::test::model
