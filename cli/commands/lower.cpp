#include "program/passes/lower.hpp"

#include "cli/commands/deployment.hpp"
#include "cli/report/graph_page.hpp"
#include "cli/report/listing.hpp"
#include "program/formats/pt2_program.hpp"
#include "program/run/executable.hpp"

namespace opyard::cli {

ExitStatus run(const LowerOptions& options) {
  core::graph::Program program = loader::read_pt2(options.program);
  const core::Runtime::Handle deployment = load_deployment(options);
  const Device device =
      RuntimeRef(&core::kHost, deployment.get()).device(options.device.value_or("cpu"));
  const core::Dialect dialect = dialect_named(options.dialect);
  core::graph::Catalog catalog(*deployment, device);
  // Only computing the constants shows which of them a kernel declines, and that needs the device.
  if (dialect >= core::Dialect::Backend && device == Device::cpu()) {
    program = core::graph::Executable(*deployment, std::move(program), device, dialect,
                                      core::graph::Purpose::List)
                  .program;
  } else {
    lower(catalog, program, dialect);
  }
  const auto show = options.format == "html" ? graph_as_html
                    : options.wants_json()   ? listing_as_json
                                             : listing_as_text;
  print(show(catalog, program));
  return ExitStatus::Fine;
}

}  // namespace opyard::cli
