#include "cuda/graph.hpp"

#include <utility>

#include "cuda/driver.hpp"

namespace opyard::cuda {

Graph::Graph(Waiter& waiter, const Queue& target)
    : waiter_(waiter),
      device_(target.device()),
      target_(target.stream()),
      capturing_(new_stream(waiter, device_)) {
  try {
    waiter_.wait(Queue(device_, capturing_));  // until its record of bad indices is cleared
    // In the other modes, CUDA refuses to allocate memory meanwhile.
    check(cudaStreamBeginCapture(capturing_, cudaStreamCaptureModeRelaxed), "begin a CUDA graph");
  } catch (...) {
    free_stream(waiter_, device_, capturing_);
    throw;
  }
}

Graph::~Graph() {
  try {
    const CurrentDevice current(device_);
    cudaGraph_t unfinished = nullptr;
    if (is_capturing_) unreported(cudaStreamEndCapture(capturing_, &unfinished));
    if (unfinished != nullptr) unreported(cudaGraphDestroy(unfinished));
    if (executable_ != nullptr) {
      unreported(cudaStreamSynchronize(target_));  // a launch may yet use the stream's record
      unreported(cudaGraphExecDestroy(executable_));
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): as for unreported()
  }
  free_stream(waiter_, device_, capturing_);
}

void Graph::end() {
  const Queue queue(device_, capturing_);
  checks_indices_ = waiter_.forward_reports(queue, target_);
  is_capturing_ = false;
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(capturing_, &graph), "end a CUDA graph");
  const cudaError_t status = cudaGraphInstantiate(&executable_, graph, 0);
  unreported(cudaGraphDestroy(graph));
  check(status, "prepare a CUDA graph");
}

void Graph::launch() const {
  const Queue queue(device_, target_);
  check(cudaGraphLaunch(executable_, target_), "launch a CUDA graph");
  if (checks_indices_) waiter_.expect_report(queue);
}

}  // namespace opyard::cuda
