#include "cli/pytorch/observer.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "cli/report/usage_error.hpp"
#include "core/support/text.hpp"
#include "loader/plugin/locations.hpp"
#include "loader/system/child_process.hpp"
#include "loader/system/message.hpp"

namespace opyard::cli::pytorch {

struct Request {
  std::vector<std::string> modules;
  std::vector<std::string> skipped;
  double timeout = 0;
};

struct Reply {
  std::optional<Step> step;  // the import that starts now
  std::optional<Observation> observation;
  std::string problem;  // reads on from the Python's name
};

}  // namespace opyard::cli::pytorch

namespace opyard::loader {

OPYARD_SENT_FIELDS(cli::pytorch::Request, it.modules, it.skipped, it.timeout)
OPYARD_SENT_FIELDS(cli::pytorch::Step, it.name, it.package, it.is_autoloaded)
OPYARD_SENT_FIELDS(cli::pytorch::Kernel, it.key, it.package, it.source, it.is_fallthrough)
OPYARD_SENT_FIELDS(cli::pytorch::Operator, it.name, it.kernels, it.schema, it.defined_by, it.source,
                   it.takes_tensors, it.gives_tensors, it.is_custom_op, it.has_generated_fake)
OPYARD_SENT_FIELDS(cli::pytorch::Package, it.name, it.version, it.file)
OPYARD_SENT_FIELDS(cli::pytorch::FailedStep, it.step, it.source, it.reason)
OPYARD_SENT_FIELDS(cli::pytorch::FailedLibrary, it.path, it.package, it.source, it.reason)
OPYARD_SENT_FIELDS(cli::pytorch::UnreadableOperator, it.name, it.package, it.source)
OPYARD_SENT_FIELDS(cli::pytorch::Observation, it.packages, it.operators, it.fallbacks,
                   it.defined_names, it.failed_steps, it.failed_libraries, it.unreadable_operators)
OPYARD_SENT_FIELDS(cli::pytorch::Reply, it.step, it.observation, it.problem)

}  // namespace opyard::loader

namespace opyard::cli::pytorch {
namespace {

namespace fs = std::filesystem;
using Seconds = std::chrono::duration<double>;

// For importing PyTorch itself, and for the observer's own work.
constexpr Seconds kObserverPatience{300};

// Afterwards sys.path is that of `python -c`, so a package in the working directory is found.
constexpr const char* kStartObserver =
    "import sys; sys.path.insert(0, sys.argv[1]); from opyard_observer.main import main; "
    "del sys.path[0]; main()";

constexpr const char* kHowToChoosePython =
    "Name the Python that has PyTorch and your packages with --python, or install opyard's Python "
    "package there and run its `opyard` command.";

void require_module_name(const std::string& module) {
  std::string ascii = module;
  std::ranges::replace_if(ascii, [](unsigned char byte) { return byte >= 0x80; }, '_');
  std::istringstream parts(ascii + '.');
  for (std::string part; std::getline(parts, part, '.');) {
    if (core::is_identifier(part)) continue;
    throw UsageError(fmt::format(
        "--torch: \"{}\" is not the name of a module. Write it as in an import statement, such as "
        "torchvision or acme.ops.",
        module));
  }
}

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

// Links are kept, since a virtual environment's Python is one.
fs::path find_python(const std::optional<std::string>& given) {
  const char* of_package = std::getenv("OPYARD_PACKAGE_PYTHON");
  std::string name = given.value_or(of_package != nullptr ? of_package : "python3");
  if (name.find('/') != std::string::npos) {
    if (is_program(name)) return name;
    throw UsageError(fmt::format("{} is not a program. {}", name, kHowToChoosePython));
  }
  const char* variable = std::getenv("PATH");
  std::istringstream folders(variable != nullptr ? variable : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (is_program(fs::path(folder) / name)) return fs::path(folder) / name;
  }
  throw UsageError(fmt::format("there is no \"{}\" in $PATH. {}", name, kHowToChoosePython));
}

FailedStep blame(const Step& step, const loader::Ending& ending) {
  if (ending.kind == loader::Ending::Kind::TimedOut) {
    return {.step = step,
            .reason = fmt::format("it {}. If it is only slow, raise --import-timeout.",
                                  ending.description),
            .status = core::PluginStatus::TimedOut};
  }
  return {.step = step,
          .reason = fmt::format("the process {}. Standard error has what it printed last.",
                                ending.description),
          .status = core::PluginStatus::Crashed};
}

// Gives the observation, or else adds the step that brought the child down to `fatal`, so that the
// next child skips it.
std::optional<Observation> ask_observer(const fs::path& python, const Settings& settings,
                                        std::vector<FailedStep>& fatal) {
  Request request{.modules = settings.modules, .timeout = settings.import_timeout};
  for (const FailedStep& failure : fatal) request.skipped.push_back(failure.step.name);
  loader::ChildProcess child(
      python, {"-u", "-c", kStartObserver, loader::helper_program().parent_path().string()});
  child.send(loader::to_line(request));
  std::optional<Reply> last;
  const auto is_importing = [&] { return last && last->step; };
  while (const auto line =
             child.receive(is_importing() ? Seconds(request.timeout) : kObserverPatience)) {
    try {
      last = loader::from_line<Reply>(*line);
    } catch (const std::exception&) {
      continue;  // a package has written to the channel
    }
    if (last->observation) return std::move(last->observation);
    if (!last->problem.empty()) {
      throw UsageError(
          fmt::format("{} {}.\n  {}", python.string(), last->problem, kHowToChoosePython));
    }
  }
  if (!last) {
    throw UsageError(fmt::format("{} {} before it had imported PyTorch.\n  {}", python.string(),
                                 child.ending().description, kHowToChoosePython));
  }
  if (!last->step || std::ranges::count(request.skipped, last->step->name) > 0) {
    throw UsageError(fmt::format(
        "{} {}, though no import was running. A package's own thread, or memory that one has "
        "damaged, can cause that: audit them one at a time to find it.",
        python.string(), child.ending().description));
  }
  fatal.push_back(blame(*last->step, child.ending()));
  return std::nullopt;
}

}  // namespace

void Settings::add_modules(const std::string& names) {
  std::istringstream list(names + ',');
  for (std::string module; std::getline(list, module, ',');) {
    require_module_name(module);
    if (std::ranges::count(modules, module) == 0) modules.push_back(module);
  }
}

std::string Settings::describe() const { return "PyTorch with " + core::list_in_words(modules); }

Observation observe(const Settings& settings) {
  const fs::path python = find_python(settings.python);
  std::vector<FailedStep> fatal;
  std::optional<Observation> seen;
  while (!seen) seen = ask_observer(python, settings, fatal);
  seen->failed_steps.insert(seen->failed_steps.end(), fatal.begin(), fatal.end());
  return std::move(*seen);
}

}  // namespace opyard::cli::pytorch
