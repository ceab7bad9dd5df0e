#include "core/call/unlisted_operator.hpp"

#include "core/call/single_kernel.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {

UnlistedOperator::UnlistedOperator(Runtime& runtime, const Origin& origin, const Schema& schema,
                                   const Key& backend, Function kernel, Function shape_rule)
    : definition_(origin, schema) {
  op_.host = &kHost;
  op_.runtime = &runtime;
  op_.full_name = to_string(schema.name);
  op_.name = op_.full_name.c_str();
  op_.definition = &definition_;
  definition_.op = &op_;
  runtime.read([&](const Registry& registry) {
    if (backend.slot < 0) fail(OY_NOT_FOUND, "the plugin of {} is not loaded.", backend.name);
    layout_.devices = registry.layout().devices;
    table_ = *build_table(op_, layout_);
    const auto place = [&](Kernel& placed, const Key& key, Function given) {
      placed.function = given.function;
      placed.state = given.state;
      placed.origin = origin;
      placed.op = &op_;
      placed.key = const_cast<Key*>(&key);
      table_.starts.at(entry_of(key)) = add_sole_candidate(table_, placed);
      table_.stops |= bit(key.slot);
    };
    place(kernel_, backend, kernel);
    place(shape_rule_, *registry.keys.find("Meta"), shape_rule);
    key_ = bit(backend.slot);
  });
  table_.note_first_on_cpu();
}

oy_error* UnlistedOperator::call(std::span<const oy_value> arguments,
                                 std::span<oy_value> results) const {
  return enter_alone(table_, arguments, results, {kEveryCall | key_, ~kAllKeys | key_});
}

}  // namespace opyard::core
