// A part as OpenVINO has compiled it, and its runs.
#pragma once

#include <memory>
#include <mutex>
#include <openvino/runtime/compiled_model.hpp>
#include <opyard/delegate.hpp>
#include <string>
#include <vector>

#include "hazards.hpp"
#include "process.hpp"

namespace opyard::openvino {

class CompiledModel : public CompiledPart {
 public:
  // `blob` is what the model was loaded from, into which it may point.
  CompiledModel(const Graph& part, ov::CompiledModel model, Tensor blob = {});

  OrDecline<std::vector<Tensor>> run(const Call& call) const override;
  Tensor save() const override;

 private:
  struct Input {
    std::string name;
    Demand demand;
  };
  // Of a cache. After the part's own outputs, the model has two for each: see cache_writes.hpp.
  struct Write {
    size_t input;
    size_t output;
    int64_t dim;
  };
  struct Engine {
    Tensor blob;
    ov::CompiledModel model;
    std::mutex mutex;
    std::vector<ov::InferRequest> idle_requests;  // each run has one to itself
  };

  ov::InferRequest take_request() const;
  std::vector<Tensor> make_results(const Call& call) const;

  RuntimeRef runtime_;
  bool averages_;
  std::vector<Input> inputs_;
  std::vector<Tensor> fed_constants_;  // see translation.hpp
  std::vector<Write> writes_;
  bool has_alarm_;
  ProcessOwned<Engine> engine_;
};

}  // namespace opyard::openvino
