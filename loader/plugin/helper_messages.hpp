// What the helper process and its parent send each other. The parent sends a request. The helper
// names each plugin before it runs its code, so that the parent knows whom to blame, and ends with
// a report or an error.
#pragma once

#include "loader/plugin/inspect.hpp"
#include "loader/system/message.hpp"

namespace opyard::loader {

// Paths go as the helper's arguments instead, since they need not be UTF-8.
struct HelperRequest {
  std::string manifest;
  std::string settings_of;
  std::string only;  // the one plugin to load, if it is not empty
  InspectionRequest wanted;
  std::map<std::string, Failure> failures;  // the plugins that brought earlier helpers down
};

struct HelperReply {
  std::string opening;  // a plugin; empty after the last
  std::string doing = "loading";
  std::optional<Inspection> report;
  std::optional<oy_code> code;  // of an error
  std::string error;
};

OPYARD_SENT_FIELDS(core::Finding, it.kind, it.severity, it.op, it.key, it.plugin, it.source,
                   it.message, it.suggestion)
OPYARD_SENT_FIELDS(core::PluginReport, it.name, it.source, it.path, it.optional, it.status,
                   it.reason, it.version, it.device_types, it.file_options)
OPYARD_SENT_FIELDS(core::Winner, it.serving, it.plugin, it.dtypes, it.into)
OPYARD_SENT_FIELDS(core::BoundPattern, it.plugin, it.pattern, it.replacement, it.constants)
OPYARD_SENT_FIELDS(core::OperatorRecord, it.schema, it.defined_by, it.winners, it.fusions)
OPYARD_SENT_FIELDS(core::Inventory, it.backends, it.added_keys, it.operators, it.delegates)
OPYARD_SENT_FIELDS(DeviceReport, it.device, it.name, it.memory_bytes)
OPYARD_SENT_FIELDS(StartedDevices, it.devices, it.problem)
OPYARD_SENT_FIELDS(Failure, it.status, it.reason)
OPYARD_SENT_FIELDS(WorkloadRequest, it.is_program, it.operators, it.device)
OPYARD_SENT_FIELDS(WorkloadReport::Use, it.op, it.served, it.plugin, it.calls, it.inner_calls)
OPYARD_SENT_FIELDS(core::CopyCounts, it.to_host, it.to_device, it.bytes_to_host, it.bytes_to_device)
OPYARD_SENT_FIELDS(core::PartSummary, it.name, it.plugin, it.nodes)
OPYARD_SENT_FIELDS(core::LeftOut, it.node, it.op, it.plugin, it.reason, it.is_refused)
OPYARD_SENT_FIELDS(WorkloadReport, it.device, it.operators, it.remark, it.copies, it.parts,
                   it.left_out)
OPYARD_SENT_FIELDS(InspectionRequest, it.start_devices, it.take_inventory, it.on_any_cpu,
                   it.workload, it.findings)
OPYARD_SENT_FIELDS(Inspection, it.plugins, it.findings, it.started, it.workload, it.inventory)
OPYARD_SENT_FIELDS(HelperRequest, it.manifest, it.settings_of, it.only, it.wanted, it.failures)
OPYARD_SENT_FIELDS(HelperReply, it.opening, it.doing, it.report, it.code, it.error)

}  // namespace opyard::loader
