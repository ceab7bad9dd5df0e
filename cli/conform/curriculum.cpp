#include "cli/conform/curriculum.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <ranges>

#include "cli/conform/fault.hpp"
#include "cli/conform/hazards/exercises.hpp"
#include "cli/conform/trial.hpp"
#include "cli/conform/variation/bases.hpp"
#include "cli/conform/variation/dimensions.hpp"
#include "cli/conform/variation/relatives.hpp"
#include "cli/report/usage_error.hpp"
#include "cli/report/values.hpp"
#include "core/registry/accepted_dtypes.hpp"
#include "core/support/abi.hpp"

namespace opyard::cli::conform {
namespace {

constexpr int64_t kMostQuickElements = 30'000;
constexpr int64_t kMostBorrowedElements = int64_t{1} << 21U;
constexpr int64_t kMostBaseElements = 4000;
constexpr size_t kBases = 5;
constexpr size_t kQuickBases = 2;
constexpr size_t kThoroughBases = 2;  // the others' tensors keep their layouts and values
constexpr size_t kCombinations = 24;  // for each base
constexpr size_t kQuickCombinations = 8;

Verdict judge_exercise(const std::function<void()>& exercise) {
  try {
    exercise();
    return {.outcome = "passed", .saw_values = true};
  } catch (const Fault& fault) {
    return {"failed", fault.kind, fault.what()};
  } catch (const Error& error) {
    if (error.code() == OY_OUT_OF_MEMORY) return {"unchecked", "", error.what()};
    return {"failed", "error", error.what()};
  }
}

}  // namespace

Curriculum::Curriculum(const Plan& plan, const Job& job, const Subject& subject, Announce announce)
    : plan_(plan),
      job_(job),
      subject_(subject),
      bundled_(&core::kHost, plan.bundled.get()),
      announce_(std::move(announce)) {}

std::vector<std::string> Curriculum::next_round() {
  static constexpr std::array kRounds = {&Curriculum::add_written,
                                         &Curriculum::add_first_variations,
                                         &Curriculum::add_variations_of_parts,
                                         &Curriculum::add_variations_of_variations,
                                         &Curriculum::add_combinations,
                                         &Curriculum::add_long_variations,
                                         &Curriculum::add_exercises};
  const size_t before = entries_.size();
  announce_("while its next samples were chosen, for which its reference runs");
  const size_t rounds = job_.is_as_written ? 1 : kRounds.size();
  while (entries_.size() == before && round_ < rounds) (this->*kRounds.at(round_++))();
  std::vector<std::string> texts;
  for (size_t i = before; i < entries_.size(); ++i) {
    const Sample& sample = entries_[i].sample;
    const bool names_operator = !subject_.parts.empty() && !entries_[i].exercise;
    texts.push_back(names_operator ? sample.op + ' ' + sample.text : sample.text);
  }
  return texts;
}

void Curriculum::add_written() {
  for (const Exercise& exercise : subject_.exercises) add_exercise(exercise);
  std::vector<Sample> samples = subject_.samples;
  if (subject_.is_varied() && (samples.empty() || samples.front().guessed)) {
    auto borrowed =
        samples_from_functional_form(plan_, subject_.target.schema(), kMostBorrowedElements);
    if (!borrowed.empty()) samples = std::move(borrowed);
  }
  for (const Sample& sample : samples) texts_.insert(sample.op + sample.text);
  const TakesDType takes = dtype_test();
  for (Sample& sample : samples) {
    if (subject_.is_varied()) {
      Draft draft(subject_.target.schema(), sample.text);
      const std::string as_written = draft.text();
      if (!draft.has_expected_results()) adapt_dtypes(draft, takes);
      if (draft.text() != as_written && texts_.insert(sample.op + draft.text()).second) {
        sample.text = draft.text();
      }
    }
    entries_.push_back({.sample = std::move(sample)});
  }
}

// If the kernel took none, it may take a variation, such as one whose sizes are whole tiles.
void Curriculum::add_first_variations() {
  if (!subject_.is_varied()) return;
  const size_t written = entries_.size();
  bases_ = bases_among([](const Entry& entry) { return entry.verdict.outcome == "passed"; },
                       kMostBaseElements);
  const size_t thorough = std::min(bases_.size(), job_.is_quick ? 1 : kThoroughBases);
  std::vector<size_t> starts = bases_;
  if (starts.empty()) {
    starts = bases_among(
        [&](const Entry& entry) {
          const Draft draft(subject_.target.schema(), entry.sample.text);
          return entry.verdict.outcome == "declined" &&
                 draft.most_elements() <= kMostBaseElements &&
                 probe(draft, &entry - entries_.data());
        },
        kMostBaseElements);
  }
  for (size_t i = 0; i < starts.size(); ++i) {
    add_variations(starts[i], i < std::max<size_t>(thorough, 1));
  }
  if (!job_.is_quick) add_integer_variations(written);
  // A kernel's code for 16 bits is often its own, and most samples are written for float32.
  for (size_t i = 0; i < written && !job_.is_quick; ++i) {
    const Draft draft = draft_of(i);
    if (entries_[i].verdict.outcome != "passed" || draft.has_expected_results() ||
        draft.has_option("@fixed") || draft.most_elements() > kMostQuickElements) {
      continue;
    }
    add_variation(i, narrowing(draft));
  }
}

// Floats are the likelier bases, but integers have their own mistakes, as when they are cut short.
void Curriculum::add_integer_variations(size_t written) {
  const auto is_of_integers = [&](const Entry& entry) {
    const size_t index = &entry - entries_.data();
    if (index >= written || entry.verdict.outcome != "passed") return false;
    const Draft draft = draft_of(index);
    const std::vector<Place> places = draft.places();
    return !places.empty() && std::ranges::none_of(places, [&](Place place) {
      return is_floating(draft.tensor(place)->dtype);
    });
  };
  const std::vector<size_t> bases = bases_among(is_of_integers, kMostBaseElements);
  if (!bases.empty()) add_variations(bases.front(), true);
}

// A fallback serves hundreds of operators, so each gets only one other value of each argument.
void Curriculum::add_variations_of_parts() {
  for (const Subject& part : subject_.parts) {
    if (part.references.empty()) continue;
    const auto has_passed = [&](const Entry& entry) {
      return entry.sample.op == part.target.op->full_name && entry.verdict.outcome == "passed";
    };
    const std::vector<size_t> bases = bases_among(has_passed, kMostBaseElements);
    if (bases.empty()) continue;
    const Draft base = draft_of(bases.front());
    std::set<std::string> varied;
    for (const Edit& edit : edits_of_settings(base) | std::views::reverse) {
      if (!varied.contains(edit.what) && add_variation(bases.front(), edit))
        varied.insert(edit.what);
    }
    add_variation(bases.front(), edit_of_gaps());
    if (job_.is_quick) continue;
    for (const Edit& edit : edits_to_numbers(base, probe_for(bases.front()))) {
      add_variation(bases.front(), edit);
    }
  }
}

void Curriculum::add_variations_of_variations() {
  if (!subject_.is_varied() || !bases_.empty()) return;
  bases_ = bases_among([](const Entry& entry) { return entry.verdict.outcome == "passed"; },
                       kMostQuickElements);
  bases_.resize(std::min(bases_.size(), kThoroughBases));
  for (const size_t base : bases_) add_variations(base, true);
}

// Some mistakes need two things at once, such as a scale and a causal mask.
void Curriculum::add_combinations() {
  std::mt19937_64 random(job_.seed);
  for (const size_t base : bases_) {
    const EditsByPart passed = passed_edits(base);
    const size_t count = job_.is_quick ? kQuickCombinations : kCombinations;
    for (const Edit& edit : random_combinations(passed, count, random)) add_variation(base, edit);
    for (const Edit& edit : likely_pairs(passed, random)) add_variation(base, edit);
  }
}

EditsByPart Curriculum::passed_edits(size_t base) const {
  EditsByPart passed;
  for (const Entry& entry : entries_) {
    if (entry.base != base || entry.verdict.outcome != "passed" || entry.edit.is_combined) continue;
    passed[entry.edit.what].push_back(entry.edit);
  }
  return passed;
}

void Curriculum::add_long_variations() {
  std::mt19937_64 random(job_.seed);
  for (size_t i = 0; i < bases_.size(); ++i) {
    const Draft draft = draft_of(bases_[i]);
    const Dimensions dimensions(draft, probe_for(bases_[i]), has_checking_reference());
    const Edit settings =
        all_settings(draft, passed_edits(bases_[i]), probe_for(bases_[i]), random);
    for (const Edit& edit : dimensions.long_edits(narrowing(draft), settings, i < kThoroughBases)) {
      add_variation(bases_[i], edit, true);
    }
  }
  if (!bases_.empty()) add_variation(bases_.front(), edit_of_layout("remote", 0), true);
}

void Curriculum::add_exercises() {
  const core::Kernel* kernel = subject_.target.kernel;
  if (kernel == nullptr || !subject_.target.has_data() || subject_.is_backward()) return;
  Repertoire repertoire{.bundled = bundled_, .seed = job_.seed, .is_quick = job_.is_quick};
  for (const Entry& entry : entries_) {
    const Verdict& verdict = entry.verdict;
    if (verdict.outcome != "passed" || !verdict.is_repeatable) continue;
    if (entry.sample.text.find(":remote") != std::string::npos) continue;
    if (verdict.elements < 2 || verdict.elements > kMostQuickElements) continue;
    repertoire.pieces.push_back({&subject_.part_for(entry.sample), entry.sample, verdict.elements,
                                 verdict.has_host_tensors});
  }
  if (subject_.large_sample) {
    Sample sample = *subject_.large_sample;
    Draft draft(subject_.target.schema(), sample.text);
    adapt_dtypes(draft, dtype_test());
    sample.text = draft.text();
    repertoire.large = {&subject_, sample, draft.most_elements(), false};
  }
  for (const Exercise& exercise : exercises_for_kernel(std::move(repertoire))) {
    add_exercise(exercise);
  }
}

void Curriculum::add_exercise(const Exercise& exercise) {
  entries_.push_back(
      {.sample = {.text = exercise.text}, .is_long = exercise.is_long, .exercise = exercise.run});
}

void Curriculum::add_variations(size_t base, bool is_thorough) {
  const Draft draft = draft_of(base);
  const auto add = [&](const std::vector<Edit>& edits) {
    for (const Edit& edit : edits) add_variation(base, edit);
  };
  add(edits_of_settings(draft));
  if (has_checking_reference()) add(edits_of_structure(draft, probe_for(base)));
  if (is_thorough) add(edits_of_tensors(draft, dtype_test()));
  if (is_thorough && has_checking_reference()) {
    const std::vector<Edit> numbers = edits_to_numbers(draft, probe_for(base));
    add(numbers);
    add(edits_beside_numbers(draft, numbers));
    add(edits_of_sharing(draft));
  }
  if (is_thorough || !job_.is_quick) {
    add(Dimensions(draft, probe_for(base), has_checking_reference()).small_edits());
  }
}

bool Curriculum::add_variation(size_t base, const Edit& edit, bool is_long) {
  Draft draft = draft_of(base);
  const std::string before = draft.text();
  const bool had_tensors = !draft.places().empty();
  edit.apply(draft);
  // With numbers for all of its tensors, a call never comes to a device.
  if (had_tensors && draft.places().empty()) return false;
  Sample sample = entries_[base].sample;
  sample.text = draft.text();
  sample.is_variation = true;
  if (sample.text == before || !texts_.insert(sample.op + sample.text).second) return false;
  if (!is_long && (draft.most_elements() > kMostQuickElements || !probe(draft, base))) return false;
  entries_.push_back({.sample = std::move(sample), .base = base, .edit = edit, .is_long = is_long});
  return true;
}

std::vector<size_t> Curriculum::bases_among(const std::function<bool(const Entry&)>& is_fit,
                                            int64_t most_elements) const {
  std::vector<size_t> indices;
  std::vector<Draft> drafts;
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (entries_[i].verdict.elements > most_elements || !is_fit(entries_[i])) continue;
    indices.push_back(i);
    drafts.push_back(draft_of(i));
  }
  std::vector<size_t> chosen = choose_bases(drafts, job_.is_quick ? kQuickBases : kBases);
  for (size_t& index : chosen) index = indices[index];
  return chosen;
}

// A custom operator's Meta kernel comes first, as it may check more than its CPU kernel does.
std::optional<int64_t> Curriculum::probe(const Draft& draft, size_t base) const {
  Sample sample = entries_[base].sample;
  sample.text = draft.text();
  Inputs inputs;
  try {
    inputs = make_inputs(sample, draft.schema(), job_.seed, bundled_);
  } catch (const Error&) {
    return std::nullopt;  // the edits do not go together
  }
  int64_t elements = 0;
  const std::vector<Reference>& references = subject_.part_for(sample).references;
  for (const Reference& reference : references | std::views::reverse) {
    StagedCall call(reference.target, inputs);
    call.run();
    const bool is_first = &reference == &references.front();
    const oy_code code = call.error ? call.error->code() : 0;
    if (!is_first && (code == OY_NOT_IMPLEMENTED || code == OY_DATA_DEPENDENT)) continue;
    if (call.error || call.declined) return std::nullopt;
    for (const NamedTensor& output : call.output_tensors()) {
      elements = std::max(elements, output.tensor.numel());
    }
  }
  return elements <= kMostBorrowedElements ? std::optional(elements) : std::nullopt;
}

Probe Curriculum::probe_for(size_t base) const {
  return [this, base](const Draft& draft) { return probe(draft, base); };
}

TakesDType Curriculum::dtype_test() const {
  return [this](size_t argument, DType dtype) {
    const std::vector<DType>& of_device = subject_.device_dtypes;
    return (of_device.empty() || std::ranges::count(of_device, dtype) > 0) &&
           core::AcceptedDTypes(*subject_.target.kernel, nullptr).contains(argument, dtype);
  };
}

Edit Curriculum::narrowing(const Draft& base) const {
  Edit to_half = edit_of_dtype(DType::Float32, DType::Float16, dtype_test());
  Draft changed = base;
  to_half.apply(changed);
  if (changed.text() != base.text()) return to_half;
  return edit_of_dtype(DType::Float32, DType::BFloat16, dtype_test());
}

Draft Curriculum::draft_of(size_t index) const {
  const Sample& sample = entries_[index].sample;
  return {subject_.part_for(sample).target.schema(), sample.text};
}

// A vendor's own kernel may take tensors that do not fit together, and read past their ends.
bool Curriculum::has_checking_reference() const {
  const Reference& first = subject_.references.front();
  return first.is_bundled || first.is_pattern();
}

Inputs Curriculum::inputs_of(size_t index) const {
  if (entries_.at(index).exercise)
    throw UsageError("--bench can time only a sample that is one call.");
  const Sample& sample = entries_[index].sample;
  const Target& target = subject_.part_for(sample).target;
  Inputs inputs = make_inputs(sample, target.schema(), job_.seed, bundled_);
  if (sample.guessed &&
      std::ranges::count(target.op->definition->tags, "nondeterministic_seeded") > 0) {
    inputs.accuracy.uninitialised = true;
  }
  return inputs;
}

Verdict Curriculum::judge_call(size_t index) const {
  const Entry& entry = entries_[index];
  const Inputs inputs = inputs_of(index);
  if (job_.is_quick && inputs.accuracy.most_elements > kMostQuickElements) return {"not_run"};
  Verdict verdict = judge({subject_.part_for(entry.sample), inputs, entry.sample.guessed,
                           entry.sample.is_variation, bundled_, announce_});
  if (verdict.outcome == "failed" && entry.base) {
    const bool has_passed = entries_[*entry.base].verdict.outcome == "passed";
    verdict.message += fmt::format("\nThis sample differs from sample {}{} in {}.", *entry.base + 1,
                                   has_passed ? ", which passed," : "", entry.edit.what);
  }
  return verdict;
}

Verdict Curriculum::try_sample(size_t index, bool is_rehearsal) {
  Entry& entry = entries_.at(index);
  const bool is_large = !entry.exercise && draft_of(index).most_elements() > kMostQuickElements;
  if ((job_.is_quick && (is_large || entry.is_long)) ||
      (is_rehearsal && (is_large || entry.exercise))) {
    return {"not_run"};
  }
  return entry.verdict = entry.exercise ? judge_exercise(entry.exercise) : judge_call(index);
}

std::vector<std::string> Curriculum::unvaried_arguments() const {
  if (!subject_.is_varied() || job_.is_as_written) return {};
  const std::vector<core::Parameter>& parameters = subject_.target.schema().arguments;
  std::vector<std::set<std::string>> values(parameters.size());
  for (size_t index = 0; index < entries_.size(); ++index) {
    if (entries_[index].exercise || entries_[index].verdict.outcome != "passed") continue;
    const Draft draft = draft_of(index);
    for (size_t i = 0; i < parameters.size(); ++i) {
      // A sample can neither write a generator nor name a second device.
      const core::TypeKind kind = without_optional(parameters[i].type).kind;
      if (values[i].size() > 1) continue;
      if (kind == core::TypeKind::Device || kind == core::TypeKind::Generator) continue;
      const std::string word = draft.word(i);
      values[i].insert(!holds_tensors(parameters[i].type) ? value_as_text(draft.value(i).get())
                       : word.empty()                     ? "None"
                                                          : word);
    }
  }
  std::vector<std::string> names;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (values[i].size() == 1) names.push_back(parameters[i].name);
  }
  return names;
}

}  // namespace opyard::cli::conform
