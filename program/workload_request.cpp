#include "program/workload_request.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "core/support/abi.hpp"
#include "core/tensor/device_names.hpp"
#include "loader/manifest/text_file.hpp"
#include "loader/system/file_kind.hpp"
#include "program/formats/pt2_program.hpp"
#include "program/run/rehearsal.hpp"

namespace opyard::loader {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxOperators = 1'000'000;

std::string text_of(const std::string& source) {
  if (source == "-") return read_standard_input();
  std::error_code ignored;
  if (source.find("::") == std::string::npos || fs::exists(source, ignored))
    return read_text(source);
  std::string text = source;
  std::ranges::replace(text, ',', '\n');
  return text;
}

}  // namespace

bool is_program(const fs::path& path) {
  std::error_code ignored;
  if (path.extension() == ".pt2") return true;
  if (!fs::is_regular_file(path, ignored)) return false;
  std::string start(kBytesThatTellAKind, '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  const std::optional<FileKind> kind = kind_of_file(start);
  // A list of operators may start with the letters PK too.
  return kind && (kind->family != FileKind::Family::Zip || start.starts_with("PK\3\4"));
}

WorkloadRequest read_workload(const std::string& source, const std::string& device) {
  WorkloadRequest request{.source = source, .is_program = is_program(source), .device = device};
  if (request.is_program) return request;
  const std::vector<NumberedLine> lines = schema_lines(text_of(source));
  if (lines.size() > kMaxOperators) {
    core::fail(OY_IO_ERROR, "{} names {} operators, and the limit is {}.", source, lines.size(),
               kMaxOperators);
  }
  for (const auto& [number, line] : lines) {
    const size_t start = line.find_first_not_of(" \t");
    const std::string name = line.substr(start, line.find_first_of(" \t(", start) - start);
    // The runner does these itself.
    if (name.starts_with("_operator.") || name.ends_with("higher_order.cond") ||
        name.ends_with("higher_order.wrap_with_set_grad_enabled")) {
      continue;
    }
    try {
      request.operators.push_back(core::graph::operator_name_of(name));
    } catch (const Error&) {
      core::fail(OY_IO_ERROR, "{}:{}: \"{}\" is no operator's name, as aten::add.Tensor is.",
                 source, number, name.substr(0, 100));
    }
  }
  if (request.operators.empty()) core::fail(OY_IO_ERROR, "{} names no operator.", source);
  return request;
}

WorkloadReport survey_workload(core::Runtime& runtime, const WorkloadRequest& request,
                               std::vector<core::Finding>& findings) {
  using namespace core::graph;
  const Device device = core::parse_device(request.device);
  Workload workload = request.is_program ? audit_program(runtime, read_pt2(request.source), device)
                                         : survey_operators(runtime, request.operators, device);
  std::ranges::move(findings_of(workload), std::back_inserter(findings));
  WorkloadReport report{.device = request.device,
                        .remark = workload.remark,
                        .copies = workload.copies,
                        .parts = std::move(workload.parts),
                        .left_out = std::move(workload.left_out)};
  for (const OperatorUse& use : workload.uses) {
    report.operators.push_back(
        {use.op, std::string(to_string(use.service)), use.plugin, use.calls, use.inner_calls});
  }
  return report;
}

}  // namespace opyard::loader
