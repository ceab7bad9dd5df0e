// The command line's grammar and help, and the exit status of each kind of failure.
#include <opyard/plugin.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <functional>

#include "cli/commands/commands.hpp"
#include "cli/report/output.hpp"
#include "core/support/fail.hpp"
#include "core/support/text.hpp"
#include "core/tensor/device_names.hpp"

namespace opyard::cli {
namespace {

// As a CLI11 check: what is wrong with the text, or nothing.
std::string device_mistake(const std::string& text) {
  try {
    core::parse_device(text);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

class CommandLine {
 public:
  CommandLine() : app_("Routes operator calls to the kernels of backend plugins.", "opyard") {
    app_.set_version_flag("--version", fmt::format("opyard {} (plugin ABI {}.{})", OPYARD_VERSION,
                                                   OY_ABI_MAJOR, OY_ABI_MINOR));
    app_.require_subcommand(0, 1);
    add_doctor();
    add_audit();
    add_lock();
    add_conform();
    add_ops();
    add_explain();
    add_schema();
    add_call();
    add_run();
    add_lower();
    add_compile();
    add_new();
    add_gen();
    app_.footer(
        "Run `opyard COMMAND --help` for its options and examples.\n"
        "Exit status: 0 fine, 1 the job found a problem, 2 it could not start.");
  }

  ExitStatus run(int argc, char** argv) {
    if (argc > 1) require_command(argv[1]);
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      app_.exit(request);  // prints the help or the version
      return ExitStatus::Fine;
    } catch (const CLI::ParseError& error) {
      const auto chosen = app_.get_subcommands();
      throw UsageError(fmt::format("{}\n  See `opyard {}--help`.", error.what(),
                                   chosen.empty() ? "" : chosen.front()->get_name() + ' '));
    }
    if (chosen_) return chosen_();
    print_error(app_.help());
    return ExitStatus::CouldNotStart;
  }

 private:
  void require_command(const std::string& word) {
    if (word.starts_with("--manifest") || word.starts_with("--format")) {
      throw UsageError("options come after the command, as in `opyard audit --manifest FILE`.");
    }
    std::vector<std::string> names;
    for (const CLI::App* command : app_.get_subcommands({})) names.push_back(command->get_name());
    if (word.starts_with('-') || std::count(names.begin(), names.end(), word) > 0) return;
    throw UsageError(fmt::format("there is no command \"{}\".{} The commands are {}.", word,
                                 core::did_you_mean(core::nearest_name(word, names)),
                                 core::list_in_words(names)));
  }

  static CLI::Option* add_optional(CLI::App& command, const std::string& flag,
                                   const std::string& value, std::optional<std::string>& target,
                                   const std::string& help) {
    return command
        .add_option_function<std::string>(
            flag, [&target](const std::string& given) { target = given; }, help)
        ->type_name(value);
  }

  template <class Options>
  CLI::App& add(Options& options, const std::string& name, const std::string& summary,
                const std::string& examples, std::vector<std::string> formats = {"text", "json"}) {
    CLI::App& command = *app_.add_subcommand(name, summary);
    add_optional(command, "--manifest", "FILE", options.manifest,
                 "The deployment (default: $OPYARD_MANIFEST, else the built-in one)");
    command
        .add_option("--format", options.format,
                    core::list_in_words(formats, "or") + " (default: text)")
        ->check(CLI::IsMember(std::move(formats)).description(""))
        ->type_name("FORMAT");
    command.footer("Examples:\n  " + core::indent_rest(examples, "  "));
    command.callback([this, &options] { chosen_ = [&options] { return cli::run(options); }; });
    return command;
  }

  void add_doctor() {
    add(doctor_, "doctor", "Try each plugin in a child process, and say why any does not load",
        "opyard doctor\n"
        "opyard doctor --manifest site.toml --require-device npu")
        .add_option("--require-device", doctor_.required_devices,
                    "Fail unless a plugin provides this device, and it starts")
        ->option_text("DEVICE")
        ->check(device_mistake)
        ->allow_extra_args(false);
  }

  static CLI::Option* add_torch(CLI::App& command, pytorch::Settings& settings) {
    CLI::Option* modules =
        command.add_option("--torch")
            ->description("Instead of plugins, what these Python modules add to PyTorch")
            ->option_text("MODULE,...")
            ->take_all()
            ->each([&settings](const std::string& names) { settings.add_modules(names); });
    add_optional(command, "--python", "PROGRAM", settings.python,
                 "Imports them (default: that of opyard's Python package, else python3)")
        ->needs(modules);
    command.add_option("--import-timeout", settings.import_timeout, "For each (default: 120)")
        ->option_text("SECONDS")
        ->check(CLI::Range(0.001, 1e6))
        ->needs(modules);
    return modules;
  }

  void add_audit() {
    CLI::App& command =
        add(audit_, "audit", "Find kernels without a definition, conflicts and unused rules",
            "opyard audit --manifest site.toml\n"
            "opyard audit --strict --format json > audit.json\n"
            "opyard audit --manifest site.toml --lock opyard.lock --format sarif > audit.sarif\n"
            "opyard audit --format html > audit.html\n"
            "opyard audit --workload aten::mm,aten::relu --device cpu",
            {"text", "json", "sarif", "html"});
    add_optional(command, "--lock", "FILE", audit_.lock,
                 "Also fail if the deployment has drifted from this lock file");
    command.add_flag("--strict", audit_.strict, "Fail on warnings too");
    command.add_flag("--all", audit_.all, "Print long groups of findings in full");
    CLI::Option* workload =
        add_optional(command, "--workload", "FILE", audit_.workload,
                     "Say who would serve a .pt2 program, or a list of operators");
    add_optional(command, "--device", "DEVICE", audit_.device, "For the workload (default: cpu)")
        ->check(device_mistake)
        ->needs(workload);
    add_torch(command, audit_.torch)->excludes(workload);
  }

  void add_lock() {
    CLI::App& command =
        add(lock_, "lock", "Write down the plugins, schemas and winners, for audit --lock to check",
            "opyard lock --manifest site.toml\n"
            "opyard lock --manifest site.toml --out - | diff opyard.lock -");
    add_optional(command, "-o,--out", "FILE", lock_.out,
                 "Default: opyard.lock; - is standard output");
    add_torch(command, lock_.torch);
  }

  void add_conform() {
    CLI::App& command =
        add(conform_, "conform", "Check each kernel of a plugin against cpu and meta",
            "opyard conform build/libacme.so\n"
            "opyard conform npu --manifest site.toml --junit conform.xml\n"
            "opyard conform npu --op 'aten::*mm' --bench\n"
            "opyard conform npu --quick --workload bert.pt2\n"
            "opyard conform build/libacme.so --samples acme.samples");
    command.add_option("PLUGIN", conform_.plugin, "Its name, or the path of its .so file")
        ->type_name("")
        ->required();
    add_optional(command, "--device", "DEVICE", conform_.device, "Only the kernels that run there")
        ->check(device_mistake);
    command.add_option("--samples", conform_.sample_files, "More samples; - reads standard input")
        ->option_text("FILE")
        ->allow_extra_args(false);
    add_optional(command, "--op", "GLOB", conform_.op, "Only these operators");
    add_optional(command, "--key", "KEY", conform_.key, "Only this dispatch key, or driver");
    command.add_option("--skip-key", conform_.skipped_keys, "Not this dispatch key")
        ->option_text("KEY")
        ->allow_extra_args(false);
    command.add_option("--sample", conform_.sample, "Only the sample with this number")
        ->option_text("N")
        ->check(CLI::Range(1, 1'000'000'000));
    command.add_option("--seed", conform_.seed, "For the samples' values (default: 0)")
        ->option_text("N");
    command.add_option("--timeout", conform_.timeout, "For each sample (default: 300)")
        ->option_text("SECONDS")
        ->check(CLI::Range(0.001, 1e6));
    command.add_flag("--quick", conform_.quick, "Leave the large samples out");
    command.add_flag("--as-written", conform_.as_written,
                     "Give kernels only the written samples, one call at a time");
    command.add_flag("--decompositions", conform_.decompositions,
                     "Also check the decompositions that serve its devices");
    command.add_flag("--allow-unchecked", conform_.allow_unchecked,
                     "Do not fail for a kernel that no sample reaches");
    add_optional(command, "--workload", "MODEL", conform_.workload,
                 "Rank what to write next by this .pt2 file");
    command.add_flag("--bench", conform_.bench, "Also time each kernel against cpu");
    add_optional(command, "--junit", "FILE", conform_.junit, "Also write the results as JUnit XML");
  }

  void add_ops() {
    add(ops_, "ops", "List operators, and who serves each on each backend",
        "opyard ops\n"
        "opyard ops 'aten::*mm'")
        .add_option("GLOB", ops_.glob, "Only the operators whose names match")
        ->type_name("");
  }

  void add_explain() {
    CLI::App& command =
        add(explain_, "explain", "Show an operator's table: each winner, why, and what it shadows",
            "opyard explain aten::mm --manifest site.toml\n"
            "opyard explain --with CPU,CompositeImplicitAutograd\n"
            "opyard explain aten::linear --with CPU");
    command.add_option("OP", explain_.op, "The operator; aten::add means all its overloads")
        ->type_name("");
    add_optional(command, "--with", "KEY,...", explain_.with,
                 "Suppose kernels at these keys: on top of OP's, or else on a new operator");
  }

  void add_new() {
    CLI::App& command = add(new_, "new", "Write a plugin project that builds, loads and conforms",
                            "opyard new fast_relu --lang cpp\n"
                            "opyard new acme --device\n"
                            "opyard new acme --delegate");
    command.add_option("NAME", new_.name, "Of the plugin, and of its new folder")
        ->type_name("")
        ->required();
    command.add_option("--lang", new_.language, "c (the default) or cpp")
        ->check(CLI::IsMember({"c", "cpp"}).description(""))
        ->type_name("LANGUAGE");
    CLI::Option* device = command.add_flag("--device", new_.device,
                                           "A backend for the device type NAME, not the CPU");
    command.add_flag("--async", new_.is_async, "With opaque handles and an asynchronous queue")
        ->needs(device);
    command.add_flag("--delegate", new_.is_delegate, "A graph compiler, not kernels")
        ->excludes(device);
  }

  void add_gen() {
    CLI::App& command =
        add(gen_, "gen", "Write a plugin's declarations and registrations from kernel lists",
            "opyard gen kernels.yaml --stubs\n"
            "opyard gen kernels.yaml --out build/gen --select model.pt2\n"
            "opyard gen kernels.yaml --schemas native_functions.yaml --select add.out,mm.out");
    command.add_option("LIST", gen_.lists, "In ExecuTorch's form; with none, write selection.hpp")
        ->type_name("");
    command.add_option("-o,--out", gen_.out, "Default: generated")->option_text("FOLDER");
    add_optional(command, "--name", "NAME", gen_.name, "Of the plugin (default: the first list's)");
    command.add_option("--key", gen_.key, "Of the kernels (default: CPU)")->option_text("KEY");
    command.add_option("--schemas", gen_.schema_files, "Of operators that the deployment lacks")
        ->option_text("FILE")
        ->allow_extra_args(false);
    command
        .add_option("--select", gen_.selections,
                    "Keep only these: names, a file of them, selected_operators.yaml or a .pt2")
        ->option_text("WHAT")
        ->allow_extra_args(false);
    command.add_flag("--stubs", gen_.stubs, "Let placeholders stand in for unwritten kernels");
    command.add_flag("--no-entry", gen_.no_entry, "Leave OPYARD_PLUGIN to a file of your own");
    command.add_flag("--force", gen_.force, "Replace files that have been edited");
  }

  void add_schema() {
    add(schema_, "schema", "Check schemas, and print them in canonical form",
        "opyard schema extra.schemas\n"
        "echo 'demo::f(Tensor x, float p=.5) -> (Tensor)' | opyard schema -")
        .add_option("FILE", schema_.file, "One schema a line; - reads standard input")
        ->type_name("")
        ->required();
  }

  void add_call() {
    CLI::App& command = add(call_, "call", "Call an operator on .npy files and literals",
                            "opyard call aten::mm a.npy b.npy --out c.npy\n"
                            "opyard call aten::add a.npy 1.5 alpha=2\n"
                            "opyard call aten::sum a.npy 'dim=[0,-1]' keepdim=True\n"
                            "opyard call aten::ones '[2,3]' dtype=int32 --device meta");
    command
        .add_option("OP", call_.op, "The operator; its arguments follow, by position or name=value")
        ->type_name("")
        ->required();
    add_optional(command, "--device", "DEVICE", call_.device,
                 "Move the tensors there first; auto is the manifest's choice")
        ->check(device_mistake);
    command.add_option("--out", call_.outputs, "Write a result as .npy; once for each result")
        ->option_text("FILE")
        ->allow_extra_args(false);
    // As extras, so that CLI11 does not split "[1,2]" or take "-inf" for a flag.
    command.allow_extras();
    command.parse_complete_callback([this, &command] { call_.arguments = command.remaining(); });
  }

  void add_run() {
    CLI::App& command =
        add(run_, "run", "Run a program that torch.export.save wrote",
            "opyard run model.pt2 --inputs in.safetensors --outputs out.safetensors\n"
            "opyard run model.pt2 x=x.npy --repeat 20 --profile\n"
            "opyard run model.pt2 x=x.npy --device npu --compare cpu\n"
            "opyard run model.pt2 --device meta");
    command.add_option("PROGRAM", run_.program, "The .pt2 file")->type_name("")->required();
    command.add_option("INPUT", run_.named_inputs, "NAME=FILE.npy, or NAME=NUMBER")->type_name("");
    command.add_option("--inputs", run_.input_files, "A .safetensors file of inputs, by name")
        ->option_text("FILE")
        ->allow_extra_args(false);
    add_optional(command, "--outputs", "FILE", run_.outputs,
                 "Write output0, output1, ... as .safetensors, instead of printing them");
    add_optional(command, "--device", "DEVICE", run_.device,
                 "Default: cpu; auto is the manifest's choice; meta gives shapes and memory")
        ->check(device_mistake);
    command.add_option("--repeat", run_.repeat, "Run one instance this often, and time it")
        ->option_text("N")
        ->check(CLI::Range(1, 1'000'000'000));
    command.add_option("--seed", run_.seed, "For random operators (default: a new one each time)")
        ->option_text("N");
    command.add_flag("--map-weights", run_.maps_weights,
                     "Leave the weights in the file, which must not change meanwhile");
    command.add_flag("--profile", run_.profile, "Print each operator's time, plugin and copies");
    add_optional(command, "--trace", "FILE", run_.trace, "Write a trace that Perfetto opens");
    add_optional(command, "--compare", "cpu", run_.compare,
                 "Name the first node whose values differ from the CPU's")
        ->check(CLI::IsMember({"cpu"}).description(""));
    CLI::Option* dialect = add_dialect(command, "--dialect", run_.dialect);
    command
        .add_flag_callback(
            "--no-optimize", [this] { run_.dialect = "aten"; },
            "Run the nodes as exported, like --dialect aten")
        ->excludes(dialect);
  }

  static CLI::Option* add_dialect(CLI::App& command, const std::string& flag, std::string& target) {
    return command.add_option(flag, target, "aten, edge, backend or execution (the default)")
        ->check(CLI::IsMember({"aten", "edge", "backend", "execution"}).description(""))
        ->type_name("DIALECT");
  }

  void add_lower() {
    CLI::App& command = add(lower_, "lower", "Print a program in one of the dialects that run uses",
                            "opyard lower model.pt2 --to edge\n"
                            "opyard lower model.pt2 --to backend --device npu\n"
                            "opyard lower model.pt2 --format html > graph.html",
                            {"text", "json", "html"});
    command.add_option("PROGRAM", lower_.program, "The .pt2 file")->type_name("")->required();
    add_dialect(command, "--to", lower_.dialect);
    add_optional(command, "--device", "DEVICE", lower_.device,
                 "Whose fusions and kernels count (default: cpu); it is not started")
        ->check(device_mistake);
  }

  void add_compile() {
    CLI::App& command =
        add(compile_, "compile", "Have delegates compile a program ahead of time, into the cache",
            "opyard compile model.pt2 --manifest site.toml\n"
            "opyard compile model.pt2 --out blobs --shapes ids=1x128 --shapes ids=1x512");
    command.add_option("PROGRAM", compile_.program, "The .pt2 file")->type_name("")->required();
    add_optional(command, "-o,--out", "FOLDER", compile_.out,
                 "Default: the folder in the manifest's [cache]");
    add_optional(command, "--device", "DEVICE", compile_.device, "Default: cpu")
        ->check(device_mistake);
    command
        .add_option("--shapes", compile_.shapes,
                    "For a delegate that needs fixed sizes (default: those of the export)")
        ->option_text("INPUT=2x16,...")
        ->allow_extra_args(false);
  }

  CLI::App app_;
  std::function<ExitStatus()> chosen_;
  DoctorOptions doctor_;
  AuditOptions audit_;
  LockOptions lock_;
  ConformOptions conform_;
  OpsOptions ops_;
  ExplainOptions explain_;
  NewOptions new_;
  GenOptions gen_;
  SchemaOptions schema_;
  CallOptions call_;
  RunOptions run_;
  LowerOptions lower_;
  CompileOptions compile_;
};

ExitStatus report_failure(const std::exception& error, ExitStatus status) {
  print_error(fmt::format("opyard: error: {}\n", error.what()));
  return status;
}

ExitStatus run_to_the_end(int argc, char** argv) {
  try {
    if (argc > 1 && argv[1] == std::string_view(conform::kWorkerFlag)) {
      conform::serve_as_worker({argv + 2, argv + argc});
      return ExitStatus::Fine;
    }
    const ExitStatus status = CommandLine().run(argc, argv);
    finish_output();
    return status;
  } catch (const UsageError& error) {
    return report_failure(error, ExitStatus::CouldNotStart);
  } catch (const Error& error) {
    const bool bad_file = error.code() == OY_BAD_MANIFEST || error.code() == OY_IO_ERROR;
    return report_failure(error, bad_file ? ExitStatus::CouldNotStart : ExitStatus::FoundProblem);
  } catch (const std::exception& error) {
    return report_failure(error, ExitStatus::FoundProblem);
  }
}

}  // namespace
}  // namespace opyard::cli

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // so that a write past `ulimit -f` fails, and is cleaned up
  return static_cast<int>(opyard::cli::run_to_the_end(argc, argv));
}
