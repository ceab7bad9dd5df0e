// The rules for who serves a call: within one key, and between keys.
#pragma once

#include <span>
#include <vector>

#include "core/registry/kernel.hpp"
#include "core/registry/keys.hpp"
#include "core/registry/operator_entry.hpp"

namespace opyard::core {

// The first thing that tells two kernels of one key apart, in the order in which they are tried.
enum class Tiebreak { Program, Route, Priority, Name, Newest };

Tiebreak what_decides(const Kernel& a, const Kernel& b);

// Someone who would serve an operator.
struct Claimant {
  const Owner& owner;
  const Route* route;        // the most specific one that sends the operator to its plugin
  bool is_delegate = false;  // which goes before the kernels of its own priority
};

// For two different owners.
bool outranks(const Claimant& a, const Claimant& b);

// Whether `newer` wins over `older` if both have the same key.
bool outranks(const Kernel& newer, const Kernel& older);

// The most specific of the routes that send this operator to this plugin, or null.
const Route* best_route(std::span<const Route> routes, std::string_view op,
                        std::string_view plugin);

// Appends who is asked, in turn, when a call of `op` reaches `key`. A fallthrough ends the list.
void append_candidates(const OperatorEntry& op, const Key& key, std::vector<const Kernel*>& out);

// Whether the kernel is one of opyard's own default fallbacks.
inline bool is_built_in(const Kernel& kernel) { return kernel.origin.owner == nullptr; }

// A gradient through aten or a custom operator is right or an error, whatever the fallback mode,
// and whatever fallback a device has.
bool needs_own_backward(const Definition& definition);

}  // namespace opyard::core
