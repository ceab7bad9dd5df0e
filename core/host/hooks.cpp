#include "core/registry/hooks.hpp"

#include "core/autograd/fallback.hpp"
#include "core/autograd/stand_in.hpp"
#include "core/autograd/traced_kernel.hpp"
#include "core/call/call.hpp"
#include "core/call/cpu_fallback.hpp"
#include "core/call/evaluate_pattern.hpp"
#include "core/device/backend.hpp"
#include "core/support/text.hpp"

namespace opyard::core {

constinit const Hooks kHooks = {
    .adopt_driver = adopt_driver,
    .make_backend =
        [](const std::string& name, const Owner& owner,
           std::shared_ptr<const oy_device_driver> driver) {
          require_entries(*driver);
          return std::make_shared<Backend>(to_lower(name), owner.describe(), std::move(driver),
                                           owner.settings.cpu_fallback);
        },

    .choose_entrances = choose_entrances,
    .cpu_fallback = cpu_fallback,
    .evaluate_fragment = evaluate_fragment,

    .decompose_for_gradients = decompose_for_gradients,
    .autograd_fallback = autograd_fallback,
    .must_be_traced = must_be_traced,
    .run_traced = run_traced,
    .inherit_history = inherit_history,
};

}  // namespace opyard::core
