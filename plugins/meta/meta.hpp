// The parts of the meta plugin, and what its kernels share.
#pragma once

#include <opyard/plugin.hpp>

#include "common/output.hpp"
#include "common/registrar.hpp"

namespace opyard::meta {

using common::SymTensor;

struct Stateless {};

using Registrar = common::Registrar<Stateless>;

// A call comes here if any of its tensors is on meta. The host checks the devices of fake ones.
void check_devices(const Call& call);

template <class Plan>
Tensor evaluate(const Stateless& /*state*/, const Call& call, const Plan& plan) {
  check_devices(call);
  return common::allocate(call.host(), plan.output(), Device::meta());
}

template <common::HasSeveralOutputs Plan>
auto evaluate(const Stateless& /*state*/, const Call& call, const Plan& plan) {
  check_devices(call);
  return common::allocate(call.host(), plan.outputs(), Device::meta());
}

void register_copies(const Library& library);
void register_indexing(const Registrar& kernels);

}  // namespace opyard::meta
