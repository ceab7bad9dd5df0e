// Opens plugins in a helper process, so that one which crashes or hangs is only a report.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/audit/inventory.hpp"
#include "core/device/driver.hpp"
#include "core/registry/deployment.hpp"
#include "core/support/finding.hpp"
#include "core/support/partition_report.hpp"
#include "loader/manifest/manifest.hpp"
#include "loader/plugin/deploy.hpp"

namespace opyard::loader {

struct DeviceReport {
  std::string device;  // "cuda:0"
  std::string name;
  uint64_t memory_bytes = 0;
};

// What came of starting one plugin's device types.
struct StartedDevices {
  std::vector<DeviceReport> devices;
  std::string problem;  // why any could not start
};

struct WorkloadReport {
  // The calls of one operator that are served in one way.
  struct Use {
    std::string op;
    std::string served;
    std::string plugin;
    size_t calls = 0;
    size_t inner_calls = 0;  // those of them that composites make
  };

  std::string device;
  std::vector<Use> operators;
  std::string remark;
  std::optional<core::CopyCounts> copies;  // of one run of a program on an added device
  std::vector<core::PartSummary> parts;
  std::vector<core::LeftOut> left_out;
};

struct Inspection {
  std::vector<core::PluginReport> plugins;  // in the order of their commits
  std::vector<core::Finding> findings;
  std::vector<PassedOver> passed_over;
  std::map<std::string, StartedDevices> started;  // by plugin
  std::optional<WorkloadReport> workload;         // none unless it was asked for
  core::Inventory inventory;                      // empty unless it was asked for
};

// Asks how a device would serve a program, or a list of operators.
struct WorkloadRequest {
  std::string source;  // the path of a .pt2 file, or whatever the list was read from
  bool is_program = false;
  std::vector<std::string> operators;
  std::string device;
};

struct InspectionRequest {
  bool start_devices = false;
  bool take_inventory = false;
  // Skips every plugin that has a requires_cpu, so that the result is the same on any processor.
  bool on_any_cpu = false;
  std::optional<WorkloadRequest> workload;
  // To be reported with the audit's own, and covered by the same allow entries.
  std::vector<core::Finding> findings;
};

// Loads and audits the whole deployment. No plugin's code runs in this process.
Inspection inspect(const ManifestSource& source, const InspectionRequest& wanted);

// Loads the plugin alone, if it asks for a probe. Gives nothing if the helper survives, even if the
// plugin fails: this process can then meet the same failure safely.
std::optional<Failure> probe(const ManifestSource& source, const PluginEntry& plugin,
                             double timeout_seconds);

// Also adds to the findings.
using Survey = WorkloadReport (*)(core::Runtime& runtime, const WorkloadRequest& request,
                                  std::vector<core::Finding>& findings);

// The helper's main().
int serve_inspection(const std::vector<std::string>& arguments, Survey survey);

}  // namespace opyard::loader
