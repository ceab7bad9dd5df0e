#include "cli/conform/plan.hpp"

#include <algorithm>
#include <opyard/cxx/devices.hpp>

#include "cli/conform/delegation/subjects.hpp"
#include "cli/conform/hazards/exercises.hpp"
#include "cli/conform/patterns.hpp"
#include "cli/conform/runtimes.hpp"
#include "cli/conform/variation/draft.hpp"
#include "core/registry/look_up.hpp"
#include "core/registry/precedence.hpp"
#include "core/registry/table.hpp"
#include "core/support/abi.hpp"
#include "core/support/text.hpp"
#include "core/tensor/device_names.hpp"

namespace opyard::cli::conform {
namespace {

using core::Kernel;
using core::kHost;
using core::OperatorEntry;
using core::Registry;

constexpr size_t kFallbackSamples = 8;  // of each operator
constexpr int64_t kMostFallbackElements = 2000;
constexpr size_t kKernelsWithLargeChains = 2;
constexpr int64_t kLeastLargeElements = int64_t{1} << 22U;
// A fallback also gets their largest samples: a large result, argument and written argument.
constexpr std::array<std::string_view, 3> kLargeForFallbacks = {
    "aten::add.Tensor", "aten::embedding", "aten::fill_.Scalar"};

template <class Test>
bool has_kernel(const OperatorEntry& op, const Test& test) {
  return std::ranges::any_of(op.kernels, [&](const Kernel* kernel) {
    return kernel->is_callable() && !kernel->is_fallthrough() && test(*kernel);
  });
}

// Nothing here changes a registry, so what is read under its lock stays true afterwards.
const OperatorEntry* find_defined(const core::Runtime& runtime, const std::string& name) {
  const OperatorEntry* op = runtime.read([&](const Registry& all) { return all.find(name); });
  return op != nullptr && op->definition != nullptr ? op : nullptr;
}

class Planner {
 public:
  Planner(const Job& job, Plan& plan)
      : job_(job),
        plan_(plan),
        runtime_(&kHost, plan.deployment.get()),
        operators_(plan.deployment->read([](const Registry& all) { return all.operators(); })) {
    if (!job.device.empty()) chosen_ = runtime_.device(job.device);
    for (const std::string& type : plan.plugin.device_types) {
      const Device device = device_named(type);
      if (is_added(device) && is_wanted(device)) plan_.own_devices.push_back(device);
    }
  }

  // Reads every sample once, so that a mistake in the file is not taken for a kernel's.
  void read_samples(const Job::SampleFile& file) {
    const RuntimeRef bundled(&kHost, plan_.bundled.get());
    for (const Sample& sample : plan_.book.read(file.text, file.path)) {
      const OperatorEntry* op = nullptr;
      try {
        op = &core::find_operator(*plan_.deployment, sample.op);
      } catch (const Error& error) {
        core::fail(OY_IO_ERROR, "{}: {}", sample.source, error.what());
      }
      make_inputs(sample, op->definition->schema, 0, bundled);
    }
  }

  void add_subjects() {
    for (const Device device : plan_.own_devices) {
      start(device);
      add_driver(device);
    }
    for (const OperatorEntry* op : operators_) {
      for (const Kernel* kernel : op->kernels) {
        if (kernel->origin.plugin() != plan_.plugin.name || kernel->is_fallthrough()) continue;
        add_kernel(*kernel);
      }
      add_lone_save(*op);
    }
    for (const core::Key* key :
         plan_.deployment->read([](const Registry& all) { return all.layout().keys; })) {
      const Kernel* fallback = key->fallback;
      if (fallback == nullptr || core::is_built_in(*fallback) || fallback->is_fallthrough())
        continue;
      const bool is_its_own = fallback->origin.plugin() == plan_.plugin.name &&
                              fallback->function != kHost.devices->cpu_fallback;
      if (is_its_own) add_fallback(*fallback);
    }
    for (const core::Delegate* delegate :
         plan_.deployment->read([](const Registry& all) { return all.keys.delegates; })) {
      if (delegate->origin.plugin() == plan_.plugin.name) add_delegate(*delegate);
    }
    if (!job_.checks_decompositions) return;
    for (const Device device : plan_.own_devices) add_decompositions(device);
  }

 private:
  Device device_named(const std::string& type) const {
    const Device device{core::device_type_number(type), 0};
    return chosen_ && chosen_->type == device.type ? *chosen_ : device;
  }

  bool is_wanted(Device device) const { return !chosen_ || *chosen_ == device; }

  void start(Device device) {
    if (!is_added(device) || std::ranges::count(started_, device) > 0) return;
    const std::string name = to_string(&kHost, device);
    try {
      plan_.devices.push_back(
          fmt::format("{} ({})", name, std::string(DeviceRef(runtime_, device).info().name)));
    } catch (const Error& error) {
      core::fail(OY_PLUGIN_FAILED, "nothing was checked, because the device {} cannot start:\n  {}",
                 name, core::indent_rest(error.what(), "  "));
    }
    started_.push_back(device);
  }

  void add_driver(Device device) {
    for (auto& [name, exercises] : exercises_for_driver(runtime_, device)) {
      plan_.subjects.push_back({.target = {nullptr, nullptr, device},
                                .key = "driver",
                                .name = name,
                                .may_go_unchecked = true,
                                .exercises = std::move(exercises)});
    }
    for (auto& [name, samples] : plan_.book.for_driver()) {
      const OperatorEntry* op = find_defined(*plan_.deployment, name);
      if (op == nullptr) continue;
      Subject subject{.target = {op, nullptr, device}, .key = "driver", .may_go_unchecked = true};
      subject.references = references_for(subject.target);
      subject.samples = std::move(samples);
      plan_.subjects.push_back(std::move(subject));
    }
  }

  void add_delegate(const core::Delegate& delegate) {
    const Device device = device_named(delegate.key->name);
    if (!is_wanted(device)) return;
    Subject unchecked{{nullptr, nullptr, device}, kDelegateKey, delegate.origin.source(), "graphs"};
    if (delegate.key->kind != core::KeyKind::Backend) {
      unchecked.fault_kind = "undefined";
      unchecked.fault = "no loaded plugin adds its device; `opyard audit` says more.";
      plan_.subjects.push_back(std::move(unchecked));
      return;
    }
    std::vector<Subject> subjects =
        subjects_for_delegate(plan_, job_, delegate.shared_from_this(), device);
    unchecked.why_unchecked = "it takes no sample of any operator; see --samples";
    if (subjects.empty()) plan_.subjects.push_back(std::move(unchecked));
    for (Subject& subject : subjects) {
      if (subject.target.op != nullptr) add_samples(subject);
      plan_.subjects.push_back(std::move(subject));
    }
  }

  // A fallback gets a few samples of each operator that can reach it.
  void add_fallback(const Kernel& fallback) {
    const core::Key& key = *fallback.key;
    const Device device = device_for(fallback);
    if (!is_wanted(device) || device == Device::meta() || key.is_autograd()) return;
    Subject subject{{nullptr, &fallback, device}, key.name, fallback.origin.source(), "fallback"};
    subject.may_go_unchecked = true;  // it may be there to refuse each call in its own words
    start(device);
    for (const OperatorEntry* op : operators_) {
      if (op->definition == nullptr || op->definition->schema.name.ns != "aten") continue;
      const bool is_composite = has_kernel(
          *op, [](const Kernel& kernel) { return kernel.is_composite || kernel.falls_back(); });
      if (key.kind == core::KeyKind::Backend && (is_composite || !has_cpu_kernel(*op))) continue;
      Subject part{{op, &fallback, device}, key.name};
      part.references = references_for(part.target);
      const std::vector<Sample> samples = few_samples(op->definition->schema);
      subject.samples.insert(subject.samples.end(), samples.begin(), samples.end());
      if (!samples.empty()) subject.parts.push_back(std::move(part));
    }
    plan_.subjects.push_back(std::move(subject));
  }

  std::vector<Sample> few_samples(const core::Schema& schema) const {
    std::vector<Sample> all = plan_.book.for_kernel(schema, false);
    const auto elements = [&](const Sample& it) { return Draft(schema, it.text).most_elements(); };
    std::vector<Sample> few;
    if (!all.empty() && std::ranges::count(kLargeForFallbacks, all.front().op) > 0) {
      few.push_back(*std::ranges::max_element(all, {}, elements));
    }
    std::erase_if(all, [&](const Sample& sample) {
      return sample.guessed || elements(sample) > kMostFallbackElements;
    });
    const size_t count = std::min(all.size(), job_.is_quick ? 2 : kFallbackSamples);
    for (size_t i = 0; i < count; ++i) few.push_back(all[i * all.size() / count]);
    return few;
  }

  // Those of other plugins, which run on this one's kernels.
  void add_decompositions(Device device) {
    for (const OperatorEntry* op : operators_) {
      for (const std::shared_ptr<const Kernel>& chosen : op->decompositions) {
        if (chosen->chosen_for != &key_of(device) || chosen->falls_back()) continue;
        Subject subject{{op, chosen.get(), device}, "decomposition", chosen->origin.source()};
        subject.may_go_unchecked = true;
        add_samples(subject);
        plan_.subjects.push_back(std::move(subject));
      }
    }
  }

  const core::Key& key_of(Device device) const {
    return *plan_.deployment->read(
        [&](const Registry& all) { return all.keys.find(core::device_type_name(device.type)); });
  }

  void add_lone_save(const OperatorEntry& op) {
    if (op.save == nullptr || op.save->origin.plugin() != plan_.plugin.name) return;
    if (op.definition == nullptr || core::find_lone_half(op) != op.save) return;
    plan_.subjects.push_back(
        {.target = {&op, nullptr, chosen_.value_or(Device::cpu())},
         .key = "Autograd",
         .source = op.save->origin.source(),
         .fault_kind = "undefined",
         .fault = "it has a save_for_backward and no backward, so its calls fail. Register one."});
  }

  // The added devices for which this plugin gives the operator a kernel.
  std::vector<Device> devices_with_kernel(const OperatorEntry& op) const {
    std::vector<Device> devices;
    for (const Kernel* kernel : op.kernels) {
      if (kernel->key->kind != core::KeyKind::Backend || !kernel->is_callable()) continue;
      const Device device = device_named(kernel->key->name);
      if (kernel->origin.plugin() == plan_.plugin.name && is_added(device) && is_wanted(device) &&
          std::ranges::count(devices, device) == 0) {
        devices.push_back(device);
      }
    }
    return devices;
  }

  Device device_for(const Kernel& kernel) const {
    const core::Key& key = *kernel.key;
    if (key.kind == core::KeyKind::Backend) return device_named(key.name);
    if (key.kind == core::KeyKind::BackendAutograd) return device_named(key.partner->name);
    if (chosen_) return *chosen_;
    if (key.is_autograd() && !kernel.is_fallback()) {
      const std::vector<Device> devices = devices_with_kernel(*kernel.op);
      if (!devices.empty()) return devices.front();
      if (has_cpu_kernel(*kernel.op)) return Device::cpu();
    }
    return plan_.own_devices.empty() ? Device::cpu() : plan_.own_devices.front();
  }

  void add_kernel(const Kernel& kernel) {
    const core::Key& key = *kernel.key;
    const Device device = device_for(kernel);
    if (!is_wanted(device)) return;
    Subject subject{{kernel.op, &kernel, device}, key.name, kernel.origin.source()};
    const auto is_same_composite = [&](const Kernel& other) {
      return other.is_composite && other.function == kernel.function &&
             other.origin.source() == kernel.origin.source();
    };
    if (kernel.op->definition == nullptr) {
      subject.fault_kind = "undefined";
      subject.fault = "its operator is not defined; `opyard audit` says more.";
    } else if (kernel.mismatched) {
      subject.fault_kind = "schema";
      subject.fault = describe_mismatch(kernel, *kernel.op->definition);
    } else if (kernel.excluded_by != nullptr) {
      excuse(subject, kernel.excluded_by->source + " excludes it");
    } else if (kernel.pattern != nullptr) {
      if (!prepare_pattern(*plan_.deployment, subject)) return;
      subject.may_go_unchecked = subject.references.empty();
      if (!subject.references.empty()) add_samples(subject);
    } else if ((kernel.flags & OY_KERNEL_STUB) != 0) {
      excuse(subject, "it is a stub");
    } else if (key.kind == core::KeyKind::Unprovided) {
      subject.fault_kind = "undefined";
      subject.fault = "no loaded plugin adds its key; `opyard audit` says more.";
    } else if (kernel.is_decomposition && !is_added(device)) {
      excuse(subject, "a decomposition runs only on an added device; name one with --device");
    } else if (key.is_autograd() && has_kernel(*kernel.op, is_same_composite)) {
      excuse(subject, "it is also a composite, so its gradient is that of what it calls");
    } else if (key.is_autograd() && device == Device::meta()) {
      excuse(subject, "finite differences need data");
    } else {
      add_samples(subject);
      if (key.kind == core::KeyKind::Backend && is_added(device)) choose_large_sample(subject);
    }
    plan_.subjects.push_back(std::move(subject));
  }

  // These chains are a check of the driver, for which a few kernels are enough.
  void choose_large_sample(Subject& subject) {
    size_t& chosen = large_chains_[subject.target.device.type];
    if (chosen == kKernelsWithLargeChains) return;
    const auto large = std::ranges::find_if(subject.samples, [&](const Sample& sample) {
      return Draft(subject.target.schema(), sample.text).most_elements() > kLeastLargeElements;
    });
    if (large == subject.samples.end()) return;
    subject.large_sample = *large;
    ++chosen;
  }

  static void excuse(Subject& subject, std::string reason) {
    subject.why_unchecked = std::move(reason);
    subject.may_go_unchecked = true;
  }

  void add_samples(Subject& subject) {
    const Device device = subject.target.device;
    start(device);
    if (is_added(device)) subject.device_dtypes = key_of(device).declaration->dtypes;
    if (subject.references.empty()) subject.references = references_for(subject.target);
    subject.samples = plan_.book.for_kernel(subject.target.schema(),
                                            first_pattern(*subject.target.op) != nullptr);
  }

  std::vector<Reference> references_for(const Target& tested) const {
    if (const Kernel* pattern = first_pattern(*tested.op);
        pattern != nullptr && tested.has_data()) {
      return {{{tested.op, pattern, Device::cpu()}}};
    }
    const OperatorEntry* twin = find_defined(*plan_.bundled, tested.op->full_name);
    if (twin != nullptr && twin->definition->schema == tested.schema()) {
      const Device device = tested.device == Device::meta() ? Device::meta() : Device::cpu();
      return {{{twin, nullptr, device}, true}};
    }
    std::vector<Reference> references;
    for (const auto& [key, device] : {std::pair("CPU", Device::cpu()), {"Meta", Device::meta()}}) {
      const auto serves = [key = key](const Kernel& kernel) {
        const bool is_factory = kernel.key->kind == core::KeyKind::Undefined;
        return kernel.key->name == key || kernel.key->is_composite() ||
               (is_factory && std::string_view(key) == "CPU");
      };
      if (device != tested.device && has_kernel(*tested.op, serves)) {
        references.push_back({{tested.op, nullptr, device}});
      }
    }
    if (tested.device != Device::meta()) return references;
    for (const Device device : devices_with_kernel(*tested.op)) {
      references.push_back({{tested.op, nullptr, device}});
    }
    return references;
  }

  const Job& job_;
  Plan& plan_;
  RuntimeRef runtime_;
  std::vector<const OperatorEntry*> operators_;
  std::optional<Device> chosen_;
  std::vector<Device> started_;
  std::map<int32_t, size_t> large_chains_;  // by device type
};

}  // namespace

std::string name_of_authority(const Reference& reference) {
  const Target& target = reference.target;
  const bool is_abstract = !target.has_data();
  if (reference.is_pattern()) return "the pattern";
  if (reference.is_bundled) return is_abstract ? "meta" : "cpu";
  if (is_abstract) return "the Meta kernel";
  const bool on_cpu = target.device == Device::cpu();
  return fmt::format("the {} kernel", on_cpu ? "CPU" : core::device_type_name(target.device.type));
}

bool has_cpu_kernel(const OperatorEntry& op) {
  return has_kernel(op, [](const Kernel& kernel) { return kernel.key->name == "CPU"; });
}

const Subject& Subject::part_for(const Sample& sample) const {
  const auto part = std::ranges::find(
      parts, sample.op, [](const Subject& each) { return each.target.op->full_name; });
  return part != parts.end() ? *part : *this;
}

bool Subject::is_varied() const {
  return target.op != nullptr && target.kernel != nullptr && target.has_data() && !is_backward() &&
         !references.empty() && references.front().target.has_data();
}

bool Subject::passes_calls_on() const {
  const Kernel* kernel = target.kernel;
  if (kernel == nullptr) return false;
  const core::KeyKind kind = kernel->key->kind;
  return own_kernel != nullptr || kernel->is_fallback() || kernel->is_decomposition ||
         kind == core::KeyKind::Layer || kind == core::KeyKind::BackendSelect;
}

Plan make_plan(const Job& job) {
  Plan plan;
  load_runtimes(job, plan);
  Planner planner(job, plan);
  for (const Job::SampleFile& file : job.sample_files) planner.read_samples(file);
  planner.add_subjects();
  return plan;
}

}  // namespace opyard::cli::conform
