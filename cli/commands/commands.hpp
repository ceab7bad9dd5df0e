// The commands, each in a file of its own. main.cpp fills in their options.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/conform/supervisor.hpp"
#include "cli/new/project.hpp"
#include "cli/pytorch/observer.hpp"
#include "cli/report/usage_error.hpp"

namespace opyard::cli {

enum class ExitStatus { Fine = 0, FoundProblem = 1, CouldNotStart = 2 };

struct CommonOptions {
  std::optional<std::string> manifest;
  std::string format = "text";

  bool wants_json() const { return format == "json"; }
};

struct DoctorOptions : CommonOptions {
  std::vector<std::string> required_devices;
};

struct ConformOptions : CommonOptions, conform::Settings {
  std::optional<std::string> junit;
};

struct AuditOptions : CommonOptions {
  bool strict = false;
  bool all = false;
  std::optional<std::string> workload;
  std::optional<std::string> device;
  std::optional<std::string> lock;
  pytorch::Settings torch;
};

struct LockOptions : CommonOptions {
  std::optional<std::string> out;
  pytorch::Settings torch;
};

struct OpsOptions : CommonOptions {
  std::string glob = "*";
};

struct ExplainOptions : CommonOptions {
  std::string op;
  std::optional<std::string> with;
};

struct NewOptions : CommonOptions, ProjectOptions {};

struct GenOptions : CommonOptions {
  std::vector<std::string> lists;
  std::string out = "generated";
  std::optional<std::string> name;
  std::string key = "CPU";
  std::vector<std::string> schema_files;
  std::vector<std::string> selections;
  bool stubs = false;
  bool no_entry = false;
  bool force = false;
};

struct SchemaOptions : CommonOptions {
  std::string file;
};

struct CallOptions : CommonOptions {
  std::string op;
  std::vector<std::string> arguments;
  std::optional<std::string> device;
  std::vector<std::string> outputs;
};

struct RunOptions : CommonOptions {
  std::string program;
  std::vector<std::string> input_files;
  std::vector<std::string> named_inputs;  // NAME=VALUE
  std::optional<std::string> outputs;
  std::optional<std::string> device;
  size_t repeat = 1;
  std::optional<uint64_t> seed;
  bool maps_weights = false;
  bool profile = false;
  std::optional<std::string> trace;
  std::optional<std::string> compare;
  std::string dialect = "execution";
};

struct LowerOptions : CommonOptions {
  std::string program;
  std::optional<std::string> device;
  std::string dialect = "execution";
};

struct CompileOptions : CommonOptions {
  std::string program;
  std::optional<std::string> out;
  std::optional<std::string> device;
  std::vector<std::string> shapes;  // each as "x=2x16,mask=2x16"
};

ExitStatus run(const DoctorOptions& options);
ExitStatus run(const ConformOptions& options);
ExitStatus run(const AuditOptions& options);
ExitStatus run(const LockOptions& options);
ExitStatus run(const OpsOptions& options);
ExitStatus run(const ExplainOptions& options);
ExitStatus run(const NewOptions& options);
ExitStatus run(const GenOptions& options);
ExitStatus run(const SchemaOptions& options);
ExitStatus run(const CallOptions& options);
ExitStatus run(const RunOptions& options);
ExitStatus run(const LowerOptions& options);
ExitStatus run(const CompileOptions& options);

}  // namespace opyard::cli
