#include "cli/gen/kernel_list.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <numeric>

#include "cli/gen/cxx_text.hpp"
#include "cli/gen/yaml.hpp"
#include "core/registry/tags.hpp"
#include "core/support/text.hpp"
#include "loader/manifest/text_file.hpp"

namespace opyard::cli::gen {
namespace {

// Those after `tags` steer PyTorch's own generator, and mean nothing to a plugin.
constexpr auto kEntryKeys = std::to_array<std::string_view>({"op",
                                                             "func",
                                                             "kernels",
                                                             "type_alias",
                                                             "dim_order_alias",
                                                             "dispatch",
                                                             "tags",
                                                             "autogen",
                                                             "category_override",
                                                             "cpp_no_default_args",
                                                             "device_check",
                                                             "device_guard",
                                                             "manual_cpp_binding",
                                                             "manual_kernel_registration",
                                                             "precomputed",
                                                             "python_module",
                                                             "structured",
                                                             "structured_delegate",
                                                             "structured_inherits",
                                                             "ufunc_inner_loop",
                                                             "use_const_ref_for_mutable_tensors",
                                                             "variants"});
// A call tries them in turn.
constexpr size_t kMaxKernels = 4096;
constexpr auto kKernelKeys = std::to_array<std::string_view>({"arg_meta", "kernel_name"});

// As c10::ScalarType spells kNamedDTypes.
constexpr auto kScalarTypes = std::to_array<std::string_view>(
    {"Bool", "Byte", "Char", "Short", "Int", "Long", "Half", "BFloat16", "Float", "Double"});
static_assert(kScalarTypes.size() == kNamedDTypes.size());

template <class Value>
using Aliases = std::map<std::string, std::vector<Value>>;

// The parser's message starts with "column N: " or "line L, column N: ", within the text.
[[noreturn]] void refuse_parsed(Place place, std::string_view what, const Error& error) {
  std::string_view message = error.what();
  if (message.starts_with("column ")) {
    uint32_t column = 1;
    std::from_chars(message.data() + 7, message.data() + message.size(), column);
    if (place.line != 0) place.column += column - 1;
    message.remove_prefix(message.find(": ") + 2);
  }
  refuse(place, "this is not {}: {}", what, message);
}

std::vector<DType> read_dtypes(const Yaml& list) {
  std::vector<DType> dtypes;
  for (const Yaml& item : list.one_or_more()) {
    const std::string name = item.text("a dtype, such as Float");
    const auto* found = std::ranges::find(kScalarTypes, name);
    if (found == kScalarTypes.end()) {
      const std::vector<std::string> names(kScalarTypes.begin(), kScalarTypes.end());
      refuse(item.place(), "\"{}\" is not a dtype here. Write {}.", name,
             core::list_in_words(names, "or"));
    }
    dtypes.push_back(kNamedDTypes.at(static_cast<size_t>(found - kScalarTypes.begin())));
  }
  if (dtypes.empty()) refuse(list.place(), "this alias has no dtype. Give one, as in [Float].");
  return dtypes;
}

DimOrder read_dim_order(const Yaml& list) {
  DimOrder order;
  for (const Yaml& item : list.items("a dimension order, such as [0, 2, 3, 1]")) {
    const std::string text = item.text("a dimension's number");
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, order.emplace_back());
    if (stop != end || error != std::errc()) {
      refuse(item.place(), "\"{}\" is not a dimension's number. Count them from 0.", text);
    }
  }
  DimOrder plain(order.size());
  std::iota(plain.begin(), plain.end(), 0);
  if (order.size() > OY_MAX_DIMS || !std::ranges::is_permutation(order, plain)) {
    refuse(list.place(), "{} is not a dimension order. Give each of 0 to {} once.",
           opyard::to_string(order), std::min<size_t>(order.size(), OY_MAX_DIMS) - 1);
  }
  return order;
}

// One order, or a list of them.
std::vector<DimOrder> read_dim_orders(const Yaml& list) {
  const std::vector<Yaml> items = list.one_or_more();
  if (items.empty() || !items.front().is_list()) return {read_dim_order(list)};
  std::vector<DimOrder> orders;
  std::ranges::transform(items, std::back_inserter(orders), read_dim_order);
  return orders;
}

template <class Value>
Aliases<Value> read_aliases(const std::optional<Yaml>& map,
                            std::vector<Value> (*read)(const Yaml&)) {
  Aliases<Value> aliases;
  if (!map) return aliases;
  for (const auto& [name, place, list] : map->fields("a map from aliases to lists")) {
    std::vector<Value>& values = aliases[name] = read(list);
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
  }
  return aliases;
}

// Gathers the arguments of one kernel by the alias that they name.
template <class Value>
class AliasUses {
 public:
  AliasUses(const Aliases<Value>& aliases, const char* key) : aliases_(aliases), key_(key) {}

  void add(const std::string& argument, const Yaml& alias) {
    const std::string name = alias.text(fmt::format("the name of an alias under {}", key_));
    if (!aliases_.contains(name)) {
      refuse(alias.place(), "\"{}\" is not an alias. Define it under this entry's {}.", name, key_);
    }
    uses_[name].push_back(argument);
  }

  // Sorted, so that two kernels with the same constraints compare equal.
  std::vector<Constraint<Value>> constraints() const {
    std::vector<Constraint<Value>> all;
    for (const auto& [name, arguments] : uses_) {
      all.push_back({arguments, aliases_.at(name)});
      std::ranges::sort(all.back().arguments);
    }
    std::ranges::sort(all);
    return all;
  }

 private:
  const Aliases<Value>& aliases_;
  const char* key_;
  std::map<std::string, std::vector<std::string>> uses_;
};

// "ns::f" means ns::native::f, and "f" at::native::f.
Kernel kernel_named(const Yaml& name) {
  const std::string text = name.text("a kernel's name, such as acme::add_out");
  const std::string mistake = objection_to_kernel_name(text);
  if (!mistake.empty()) {
    refuse(name.place(), "\"{}\" cannot name a C++ function: {}. Rename it, as in acme::add_out.",
           text, mistake);
  }
  const size_t last = text.rfind("::");
  if (last == std::string::npos) return {name.place(), "at::native", text};
  return {name.place(), text.substr(0, last) + "::native", text.substr(last + 2)};
}

Kernel read_kernel(const Yaml& map, const Aliases<DType>& dtypes, const Aliases<DimOrder>& orders) {
  const Record record(map, "a kernel, with arg_meta and kernel_name", kKernelKeys);
  const std::optional<Yaml> name = record["kernel_name"];
  if (!name) refuse(map.place(), "this kernel has no name. Add `kernel_name: acme::add_out`.");
  Kernel kernel = kernel_named(*name);
  const std::optional<Yaml> meta = record["arg_meta"];
  if (!meta) return kernel;

  AliasUses dtype_uses(dtypes, "type_alias");
  AliasUses order_uses(orders, "dim_order_alias");
  for (const auto& [argument, place, value] : meta->fields("null, or a map such as x: [T0, D0]")) {
    const std::vector<Yaml> pair = value.items("a pair of aliases, such as [T0, D0]");
    if (pair.size() != 2) {
      refuse(value.place(), "\"{}\" needs a dtype alias and a dim order alias, as in [T0, D0].",
             argument);
    }
    dtype_uses.add(argument, pair[0]);
    order_uses.add(argument, pair[1]);
    kernel.arguments.emplace_back(argument, place);
  }
  kernel.dtypes = dtype_uses.constraints();
  kernel.dim_orders = order_uses.constraints();
  return kernel;
}

// The older form, `dispatch: {"CPU, CUDA": f}`, which gives a general kernel.
std::optional<Kernel> dispatched_kernel(const Yaml& table, const std::string& key) {
  std::optional<Kernel> composite;
  for (const auto& [keys, place, name] : table.fields("a map from dispatch keys to kernels")) {
    std::string list = ',' + core::to_lower(keys) + ',';
    std::erase(list, ' ');
    if (list.find(',' + core::to_lower(key) + ',') != std::string::npos) return kernel_named(name);
    if (list.starts_with(",composite")) composite = kernel_named(name);
  }
  return composite;
}

std::vector<Kernel> read_kernels(const Record& entry, const std::string& key) {
  const Aliases<DType> dtypes = read_aliases(entry["type_alias"], read_dtypes);
  const Aliases<DimOrder> orders = read_aliases(entry["dim_order_alias"], read_dim_orders);
  std::vector<Kernel> kernels;
  const auto add = [&](const Kernel& kernel) {
    for (const Kernel& earlier : kernels) {
      if (earlier.dtypes != kernel.dtypes || earlier.dim_orders != kernel.dim_orders) continue;
      refuse(kernel.place, "the kernel on line {} takes the same calls. Remove one of the two.",
             earlier.place.line);
    }
    kernels.push_back(kernel);
  };
  if (const std::optional<Yaml> list = entry["kernels"]) {
    const std::vector<Yaml> items = list->items("a list of kernels, each after a \"- \"");
    if (items.size() > kMaxKernels) {
      refuse(list->place(), "this entry has {} kernels, and the limit is {}. Widen their aliases.",
             items.size(), kMaxKernels);
    }
    for (const Yaml& item : items) add(read_kernel(item, dtypes, orders));
  }
  if (const std::optional<Yaml> table = entry["dispatch"]) {
    if (const std::optional<Kernel> kernel = dispatched_kernel(*table, key)) add(*kernel);
  }
  std::ranges::stable_partition(kernels, [](const Kernel& each) { return !each.is_general(); });
  return kernels;
}

std::vector<std::string> read_tags(const Yaml& list) {
  std::vector<std::string> tags;
  for (const Yaml& item : list.one_or_more()) {
    const std::array<const char*, 2> alone = {tags.emplace_back(item.text("a tag")).c_str()};
    try {
      core::read_tags(alone.data());
    } catch (const Error& error) {
      refuse(item.place(), "{}", error.what());
    }
  }
  return tags;
}

Entry read_entry(const Yaml& map, const std::string& key) {
  const Record record(map, "an entry, with op or func", kEntryKeys);
  const std::optional<Yaml> op = record["op"];
  const std::optional<Yaml> func = record["func"];
  if (op.has_value() == func.has_value()) {
    refuse(map.place(), "this entry has {}. Give one: `op: add.out`, or `func:` and a schema.",
           op ? "both op and func" : "neither op nor func");
  }
  Entry entry{.place = map.place()};
  if (func) {
    entry.schema = schema_at(func->text_place(), func->text("a schema"));
    entry.name = entry.schema->name;
  } else {
    const std::string name = op->text("an operator's name, such as add.out");
    if (name.find('(') != std::string::npos) {
      refuse(op->place(), "op takes only a name. For a whole schema, write func.");
    }
    entry.name = operator_name_at(op->text_place(), name);
  }
  entry.kernels = read_kernels(record, key);
  if (op && entry.kernels.empty()) {
    refuse(map.place(), "{} has no {} kernel. List one under `kernels:`, or remove the entry.",
           to_string(entry.name), key);
  }
  if (const std::optional<Yaml> tags = record["tags"]) entry.tags = read_tags(*tags);
  return entry;
}

}  // namespace

core::Schema schema_at(const Place& place, const std::string& text) {
  try {
    core::Schema schema = core::parse_schema(text);
    if (schema.name.ns.empty()) schema.name.ns = "aten";
    return schema;
  } catch (const Error& error) {
    refuse_parsed(place, "a schema", error);
  }
}

core::OperatorName operator_name_at(const Place& place, const std::string& text) {
  try {
    core::OperatorName name = core::parse_operator_name(text);
    if (name.ns.empty()) name.ns = "aten";
    return name;
  } catch (const Error& error) {
    refuse_parsed(place, "an operator's name, as aten::add.out is", error);
  }
}

std::vector<Entry> read_kernel_list(const std::string& file, const std::string& key) {
  const Yaml list = Yaml::parse(loader::read_text(file), file);
  if (list.is_null()) refuse({file}, "this lists no operator. Start one with `- op: add.out`.");
  std::vector<Entry> entries;
  for (const Yaml& item : list.items("a list of entries, each after a \"- \"")) {
    entries.push_back(read_entry(item, key));
  }
  return entries;
}

}  // namespace opyard::cli::gen
