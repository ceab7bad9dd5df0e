// Attention whose key and value heads the model repeats for the queries that share them, as
// `transformers` does whenever there is a mask. The repeated heads are never made.
#pragma once

#include <opyard/plugin.hpp>

namespace opyard::cuda {

void define_grouped_attention(const Library& library);

}  // namespace opyard::cuda
