// Writes to a key/value cache, which OpenVINO makes where the cache lies. A run that raises its
// alarm must leave the cache as it was, so the model also gives out what each write has replaced.
#pragma once

#include <openvino/runtime/tensor.hpp>
#include <opyard/delegate.hpp>

namespace opyard::openvino {

// Whether the output may have the memory of the input that it updates.
bool is_cache_write(const Graph& part, const oy_variable& output);

// Of index_copy, or of an index_put that has indices for one dimension.
int64_t scattered_dimension(const Node& node);

void undo_write(RuntimeRef runtime, const Tensor& cache, int64_t dim, const ov::Tensor& indices,
                const ov::Tensor& old_slices);

}  // namespace opyard::openvino
