// The steps of lower(), in their order. After normalize(), each takes and leaves normalized calls.
#pragma once

#include "program/model/program.hpp"
#include "program/passes/catalog.hpp"

namespace opyard::core::graph {

// ---- In every dialect ----

// Adds the casts without which a call would not give its recorded dtypes. Throws if none will do.
void restore_implicit_casts(Catalog& catalog, Program& program);

// ---- To the edge dialect ----

// Normalizes each call, which makes tensors of the numbers that stand for them.
void normalize(Catalog& catalog, Program& program);
// Throws for a node with a dtype that its operator does not take.
void check_dtypes(Catalog& catalog, const Program& program);
// Turns each write that nothing else can see into the functional operator.
void functionalize(Catalog& catalog, Program& program);
// Drops calls that only hand their argument on, such as dropout outside training.
void drop_identities(Catalog& catalog, Program& program);
// Updates a buffer in place where a decomposed export makes a changed copy and writes that back.
void write_state_in_place(Catalog& catalog, Program& program);
// Spares operators such as slice_scatter the copy of a whole storage, where nothing can tell.
void narrow_scatters(Catalog& catalog, Program& program);

// ---- To the backend dialect ----

// On an added device: drops pooling's unused indices, makes attention's masks additive and spells
// promotions out, where the device would otherwise lack a kernel or a dtype.
void spare_dtypes(Catalog& catalog, Program& program);
// Folds constants, gives delegates their parts, and replaces patterns by the operators that they
// are bound to.
void fuse(Catalog& catalog, Program& program);
// On an added device without bool: makes one call again of attention's softmax, where the export
// has decomposed it and no fusion has taken it.
void rejoin_safe_softmax(Catalog& catalog, Program& program);
// On an added device: has the CPU fold the constants, and do the index and mask arithmetic that the
// device cannot.
void place_on_host(Catalog& catalog, Program& program);

// ---- To the execution dialect ----

void choose_out_variants(Catalog& catalog, Program& program);

// ---- For them all ----

// Visits the calls that a run makes, in branches too, and so not those that a fusion replaced.
void for_each_call(Block& block, const std::function<void(Node&)>& visit);

// The node's out-variant if a kernel of that, and not of the node's operator, would run; or null.
const Facts* own_out_variant(Catalog& catalog, const Graph& graph, const Node& node);
// Why `taker` may not do the work of this call in a fusion or a part, or nothing.
std::string objection_to_fusing(Catalog& catalog, const Taker& taker, const Graph& graph,
                                const Node& call);

}  // namespace opyard::core::graph
