// Sums the profiler's samples in a selection, by call stack and by function.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "trace/query/selected_reader.h"

namespace shmtrace::ctl {

struct SampleAmount {
  uint64_t samples = 0;
  uint64_t ns = 0;

  SampleAmount& operator+=(SampleAmount other) {
    samples += other.samples;
    ns += other.ns;
    return *this;
  }
};

/// All the frames that have one name and module.
struct SampledFunction {
  std::string name;
  std::string module;
  SampleAmount self{};
  SampleAmount total{};  ///< A recursive function counts once in each stack.
};

class SampleSums {
 public:
  struct Path {
    std::vector<uint32_t> functions;  ///< Indices of functions(), outermost first.
    SampleAmount amount;
  };

  /// Reads to the end. It sums either the time on a CPU, or the time asleep.
  SampleSums(const trace::Selection& selection, bool off_cpu);

  trace::SelectedReader& reader() { return *reader_; }

  const std::vector<SampledFunction>& functions() const { return functions_; }
  /// One for each distinct stack, in the order of their first samples.
  const std::vector<Path>& paths() const { return paths_; }
  SampleAmount all() const { return all_; }
  bool is_off_cpu() const { return off_cpu_; }
  bool lacks_kernel() const { return lacks_kernel_; }
  uint64_t lost() const { return lost_; }

  /// For time asleep: how the stacks were taken, like "switches". Empty if the trace does not say.
  std::string method() const;
  /// A line that says what was sampled and how, without a newline.
  std::string summary() const;
  /// Logs what makes the figures incomplete. `trace` names it, like "the trace".
  void warn_of_doubts(const std::string& trace) const;

 private:
  trace::Selection selection_to_read();
  void add_edge(const trace::EventClass& type);
  bool is_hidden(const std::string& function) const;
  void add_note(const trace::Event& note);
  Path path_of(const trace::Stack& stack);
  void sum_functions();

  trace::Selection selection_;
  bool off_cpu_;
  uint64_t from_ = 0;  // The window, to which sleeps are clipped.
  uint64_t to_ = UINT64_MAX;
  std::optional<trace::SelectedReader> reader_;
  std::set<std::string> async_spans_;  // These two are of those that --within names.
  std::set<std::string> suspended_spans_;
  std::vector<SampledFunction> functions_;
  std::map<std::pair<std::string_view, std::string_view>, uint32_t> by_name_;
  std::unordered_map<const trace::FunctionInfo*, uint32_t> by_frame_;
  std::vector<Path> paths_;
  SampleAmount all_;
  SampleAmount cut_;
  uint64_t lost_ = 0;
  std::set<uint64_t> rates_;
  std::set<std::string> methods_;
  bool lacks_kernel_ = false;
};

/// Like "12.5%".
std::string share_of(uint64_t part, uint64_t whole);

}  // namespace shmtrace::ctl
