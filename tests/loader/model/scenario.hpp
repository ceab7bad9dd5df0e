// Random histories of a runtime, as plain data. There are few names, so that they often meet.
#pragma once

#include <rapidcheck/Gen.h>

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace opyard::test::model {

using Name = std::string_view;

// The first takes two tensors, and so can use the fast path. The second's are optional.
inline constexpr std::array<Name, 2> kOperators = {"demo::f", "aten::g"};
inline constexpr std::array<Name, 3> kPlugins = {"a", "b", "c"};
inline constexpr std::array<Name, 2> kDeviceTypes = {"NPU", "XPU"};
inline constexpr Name kLayer = "Trace";
inline constexpr Name kImplicit = "CompositeImplicitAutograd";
inline constexpr Name kExplicit = "CompositeExplicitAutograd";
inline constexpr Name kNonFunctional = "CompositeExplicitAutogradNonFunctional";

// Each operator has a short schema and a long one. A kernel need not state either.
enum class Form { Unstated, Short, Long };
enum class Deed { Returns, Declines, Redispatches, FallsThrough };

// One registration.
struct Entry {
  enum class Kind { Kernel, Fallback, Definition, DeviceType, Layer, Namespace };

  Kind kind = Kind::Kernel;
  Name op;
  Name key;
  Form form = Form::Unstated;
  Deed deed = Deed::Returns;
  Name dtype;  // empty for any
  int id = 0;  // a kernel notes it when it runs

  bool is_kernel_or_fallback() const { return kind == Kind::Kernel || kind == Kind::Fallback; }
};

struct Plugin {
  Name name;
  std::vector<Entry> entries;
  bool fails = false;  // its open() does, after it has registered its entries
  int priority = 1;
  Name exclude;
  bool optional = false;
  bool stays = false;  // in a manifest: if it is loaded, its options are the same as before
};

struct Manifest {
  std::vector<Plugin> plugins;
  std::map<Name, Name> routes;    // from a pattern to a plugin
  std::vector<Name> definitions;  // in the short form
};

struct Step {
  enum class Kind { Register, Release, Load, Unload, Reload, ReloadManifest, Restart };

  Kind kind = Kind::Register;
  Entry entry;        // to register
  size_t place = 0;   // of the program's registration to release, modulo their count
  Plugin plugin;      // an unload reads only its name, and a reload also what its open() does
  Manifest manifest;  // to reload, or to start a new runtime with
};

struct Call {
  Name op;
  std::array<Name, 2> backends;  // of its arguments; empty for None
  Name dtype;
  bool needs_gradient = false;
};

rc::Gen<std::vector<Step>> any_history();

std::string schema_of(Name op, Form form);
std::string describe(const Call& call);
// For RapidCheck's counterexamples.
void showValue(const Step& step, std::ostream& out);  // NOLINT(readability-identifier-naming)

}  // namespace opyard::test::model
