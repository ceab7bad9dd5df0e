// The element functions that the table of operators names, each once, in the order of their tiers.
#pragma once

#include "common/pointwise/operators.hpp"

namespace opyard::common::element {
namespace lists {

// These are only declared, for the types that a fold over them gives. The first joins two lists,
// and the second adds a function to a list that lacks it.
template <class... As, class... Bs>
TypeList<As..., Bs...> operator+(TypeList<As...>, TypeList<Bs...>);

template <class... Known, class New>
std::conditional_t<TypeList<Known...>::template kHas<New>, TypeList<Known...>,
                   TypeList<Known..., New>> operator|(TypeList<Known...>, TypeList<New>);

template <class... Rows>
auto mentioned(TypeList<Rows...>) -> decltype((TypeList<>() + ... + typename Rows::Functions()));

template <class... Ts>
auto distinct(TypeList<Ts...>) -> decltype((TypeList<>() | ... | TypeList<Ts>()));

template <bool kBasic, bool kFrequent, class... Ts>
auto tier(TypeList<Ts...>)
    -> decltype((TypeList<>() + ... +
                 std::conditional_t<kIsBasic<Ts> == kBasic && kIsFrequent<Ts> == kFrequent,
                                    TypeList<Ts>, TypeList<>>()));

using All = decltype(distinct(mentioned(decltype(kOperators)::RowTypes())));
using Basics = decltype(tier<true, false>(All()));
using Frequents = decltype(tier<false, true>(All()));
using Ordered = decltype(Basics() + Frequents() + tier<false, false>(All()));

}  // namespace lists

using BasicFunctions = lists::Basics;
using FrequentFunctions = lists::Frequents;
using Functions = lists::Ordered;

template <class Function>
inline constexpr size_t kPlaceOf = Functions::index_of<Function>();

}  // namespace opyard::common::element
