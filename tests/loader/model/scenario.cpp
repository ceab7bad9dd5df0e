#include "tests/loader/model/scenario.hpp"

#include <fmt/format.h>
#include <rapidcheck.h>

namespace opyard::test::model {
namespace {

// Each choice shrinks towards the first, and one that is listed twice is twice as likely.
template <class T>
T one_of(const std::vector<T>& choices) {
  return choices[*rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, choices.size()))];
}

Name one_of(const auto& names) { return one_of(std::vector<Name>(names.begin(), names.end())); }

bool once_in(int times) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, times)) == times - 1;
}

template <class T>
rc::Gen<std::vector<T>> up_to(int count, T (*make)()) {
  return rc::gen::resize(count, rc::gen::container<std::vector<T>>(rc::gen::exec(make)));
}

Name any_pattern() { return one_of<Name>({"demo::f", "aten::g", "demo::*", "*"}); }

Entry any_entry() {
  using enum Entry::Kind;
  using enum Deed;
  Entry entry{once_in(3) ? one_of<Entry::Kind>({Definition, Fallback, Fallback, DeviceType,
                                                DeviceType, Layer, Namespace})
                         : Kernel};
  if (entry.kind == Kernel || entry.kind == Definition) entry.op = one_of(kOperators);
  if (entry.kind == Definition) entry.form = once_in(4) ? Form::Long : Form::Short;
  if (entry.kind == DeviceType) entry.key = one_of(kDeviceTypes);
  if (entry.kind == Layer) entry.key = kLayer;
  if (entry.kind == Fallback) {
    entry.key = one_of<Name>({"CPU", "Meta", "NPU", "XPU", "AutogradNPU", "AutogradCPU", kLayer});
  }
  if (entry.kind == Kernel) {
    entry.key = one_of<Name>({"CPU", "CPU", "CPU", "CPU", "Meta", "NPU", "NPU", "XPU", kImplicit,
                              kImplicit, kExplicit, kNonFunctional, "Autograd", "AutogradCPU",
                              "AutogradNPU", "BackendSelect", kLayer});
    if (once_in(5)) entry.form = one_of<Form>({Form::Short, Form::Long});
  }
  if (!entry.is_kernel_or_fallback()) return entry;
  entry.id = *rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::inRange(1000, 10000)));
  entry.deed = one_of<Deed>({Returns, Returns, Declines, Declines, Redispatches, FallsThrough});
  if (entry.deed == FallsThrough) entry.form = Form::Unstated;  // it has no function to mismatch
  if (entry.deed != FallsThrough && once_in(3)) entry.dtype = one_of<Name>({"float32", "float64"});
  return entry;
}

Plugin plugin_named(Name name) {
  return {.name = name,
          .entries = *up_to(7, any_entry),
          .fails = once_in(10),
          .priority = one_of<int>({1, 1, 0, 2}),
          .exclude = once_in(4) ? any_pattern() : "",
          .optional = once_in(2),
          .stays = !once_in(3)};
}

Manifest any_manifest() {
  Manifest manifest;
  for (const Name name : kPlugins) {
    if (one_of<int>({0, 1, 1, 1, 1}) != 0) manifest.plugins.push_back(plugin_named(name));
  }
  while (once_in(2)) manifest.routes[any_pattern()] = one_of(kPlugins);
  for (const Name op : kOperators) {
    if (!once_in(4)) manifest.definitions.push_back(op);
  }
  return manifest;
}

Step any_step() {
  using enum Step::Kind;
  Step step{once_in(25)
                ? Restart
                : one_of<Step::Kind>({Register, Register, Register, Release, Release, Load, Load,
                                      Unload, Reload, ReloadManifest, ReloadManifest})};
  if (step.kind == Register) step.entry = any_entry();
  if (step.kind == Release) step.place = one_of<size_t>({0, 1, 2, 3, 4, 5});
  if (step.kind == Unload) step.plugin.name = one_of(kPlugins);
  if (step.kind == Load || step.kind == Reload) step.plugin = plugin_named(one_of(kPlugins));
  if (step.kind == ReloadManifest || step.kind == Restart) step.manifest = any_manifest();
  return step;
}

std::string describe(const Entry& entry) {
  constexpr std::array kKinds = {"kernel",      "fallback", "definition",
                                 "device type", "layer",    "DEF library"};
  constexpr std::array kDeeds = {"returns", "declines", "redispatches", "falls through"};
  std::string text = kKinds.at(static_cast<size_t>(entry.kind));
  const std::string op =
      entry.form == Form::Unstated ? std::string(entry.op) : schema_of(entry.op, entry.form);
  for (const Name part : {Name(op), entry.key, entry.dtype}) {
    if (!part.empty()) text += fmt::format(" {}", part);
  }
  if (!entry.is_kernel_or_fallback()) return text;
  return fmt::format("{}: {} {}", text, entry.id, kDeeds.at(static_cast<size_t>(entry.deed)));
}

std::string describe(const Plugin& plugin) {
  std::string text = fmt::format(
      "\n  plugin {}: priority {}, exclude \"{}\"{}{}", plugin.name, plugin.priority,
      plugin.exclude, plugin.optional ? ", optional" : "", plugin.stays ? ", stays" : "");
  for (const Entry& entry : plugin.entries) text += "\n    " + describe(entry);
  return text + (plugin.fails ? "\n    fails" : "");
}

}  // namespace

rc::Gen<std::vector<Step>> any_history() { return up_to(30, any_step); }

std::string schema_of(Name op, Form form) {
  return fmt::format("{0}(Tensor{1} x, Tensor{1} y{2}) -> int", op, op == kOperators[0] ? "" : "?",
                     form == Form::Long ? ", int n=0" : "");
}

std::string describe(const Call& call) {
  return fmt::format("{}({}) in {}{}", call.op, fmt::join(call.backends, ", "), call.dtype,
                     call.needs_gradient ? " with a gradient" : "");
}

void showValue(const Step& step, std::ostream& out) {
  using enum Step::Kind;
  constexpr std::array kKinds = {"register ", "release ",          "load",   "unload ",
                                 "reload",    "reload a manifest", "restart"};
  out << '\n' << kKinds.at(static_cast<size_t>(step.kind));
  if (step.kind == Register) out << describe(step.entry);
  if (step.kind == Release) out << step.place;
  if (step.kind == Unload) out << step.plugin.name;
  if (step.kind == Load || step.kind == Reload) out << describe(step.plugin);
  for (const Plugin& plugin : step.manifest.plugins) out << describe(plugin);
  for (const auto& [pattern, to] : step.manifest.routes)
    out << "\n  route " << pattern << ' ' << to;
  for (const Name op : step.manifest.definitions) out << "\n  definition " << op;
}

}  // namespace opyard::test::model
