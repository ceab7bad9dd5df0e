// A CUDA graph, made by capturing a stream of its own: other threads may be using the one that it
// will be launched on.
#pragma once

#include "cuda/waiting.hpp"

namespace opyard::cuda {

class Graph {
 public:
  // Begins the capture.
  Graph(Waiter& waiter, const Queue& target);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  cudaStream_t capturing_stream() const { return capturing_; }
  void end();
  void launch() const;

 private:
  Waiter& waiter_;
  int device_;
  cudaStream_t target_;
  cudaStream_t capturing_;
  bool is_capturing_ = true;
  bool checks_indices_ = false;
  cudaGraphExec_t executable_ = nullptr;
};

}  // namespace opyard::cuda
