// A child process that runs the plugin's code, so that a crash or a hang is only a report.
#pragma once

#include <chrono>

#include "cli/conform/verdict.hpp"
#include "loader/system/child_process.hpp"

namespace opyard::cli::conform {

// A Plan in words, for the parent.
struct Outline {
  // As in Subject.
  struct Item {
    std::string op;
    std::string key;
    std::string device;
    std::string source;
    std::string why_unchecked;
    bool may_go_unchecked = false;
    std::string fault_kind;
    std::string fault;
  };

  std::string plugin;
  std::string path;
  std::vector<std::string> devices;
  std::vector<Item> subjects;
};

// Subjects and samples are numbered from 0. The child forgets a subject's rounds at the next one.
struct Question {
  enum class Kind { NextRound, Try, Rehearse, Time, Advise };

  Kind kind = Kind::NextRound;
  size_t subject = 0;
  size_t sample = 0;
};

struct Answer {
  Verdict verdict;  // if a timing was wanted, why there is none
  std::optional<Timing> timing;
  std::vector<std::string> samples;   // of the next round
  std::vector<std::string> unvaried;  // the arguments that are, if there is no next round
  std::vector<Gap> gaps;
  bool is_fatal = false;  // the child is lost
};

// The parent's side.
class Worker {
 public:
  // Throws whatever keeps the child from making its plan.
  Worker(const Job& job, std::chrono::duration<double> timeout);

  const Outline& outline() const { return outline_; }
  Answer ask(const Question& question);
  // Nothing if the plugin closes cleanly.
  std::optional<Verdict> finish();

 private:
  Verdict verdict_on_ending(const std::string& stage = "") const;

  std::chrono::duration<double> timeout_;
  loader::ChildProcess child_;
  Outline outline_;
};

}  // namespace opyard::cli::conform
