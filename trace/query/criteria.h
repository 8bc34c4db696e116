// Judges single events by -e, --hide, --pid, --tid and --filter, and remembers which of those found nothing.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "shm/filter/filter.h"
#include "trace/ctf/event.h"
#include "trace/query/selection.h"

namespace shmtrace::trace {

/// Whether a pattern of -e matches a name. A function also matches without its parameters, and as
/// `function:*`.
bool matches_name(const std::string& pattern, const std::string& name, bool is_function);

class Criteria {
 public:
  /// `noun` is what the messages of misses() call the things that it judges.
  explicit Criteria(const Selection& selection, const char* noun = "event");

  /// What is known of all events of one class.
  struct Verdict {
    bool is_note = false;
    bool is_needed = false;         ///< See Selection::is_needed.
    bool is_always_taken = false;   ///< A context switch, under Selection::with_switches.
    bool is_judged_by_end = false;  ///< It begins a span, and lacks the filter's fields.
    bool fits_filter = false;       ///< -e names it, and it has the filter's fields, which are these:
    std::array<uint8_t, shm::kMaxFilterFields> fields{};
  };
  const Verdict& verdict(const EventClass& type) {
    if (&type != last_type_) last_verdict_ = &find_verdict(*(last_type_ = &type));
    return *last_verdict_;
  }

  bool has_process(Origin origin) { return pids_.has(origin.pid); }
  bool has_thread(Origin origin) { return tids_.has(origin.tid); }
  bool passes_filter(const Event& event, const Verdict& verdict) const;
  /// Takes every note, to learn the names of threads for `$thread`.
  void learn(const Event& note);

  /// A message for each id, pattern or field that matched nothing.
  std::vector<std::string> misses() const;

 private:
  class Ids {
   public:
    Ids(const std::vector<std::string>& lists, const std::string& option);
    bool has(int32_t id) { return was_met_.empty() || is_listed(id); }
    void add_misses(std::vector<std::string>& misses, const std::string& noun) const;

   private:
    bool is_listed(int32_t id);

    std::map<int32_t, bool> was_met_;
  };

  const Verdict& find_verdict(const EventClass& type);
  bool match(const EventClass& type);
  bool bind_filter(const EventClass& type, Verdict& verdict);

  std::map<std::string, bool> pattern_was_met_;
  std::map<std::string, bool> hidden_was_met_;
  const char* noun_;
  bool with_switches_;
  bool (*is_needed_)(const EventClass&);
  Ids pids_;
  Ids tids_;
  std::optional<shm::Filter> filter_;
  bool filter_was_met_ = false;
  bool needs_thread_names_ = false;
  bool needs_cpu_ = false;
  mutable bool cpu_was_met_ = false;
  std::set<std::string> field_names_;  ///< The fields of all classes that -e names.
  std::map<Origin, std::string> thread_names_;
  std::unordered_map<const EventClass*, Verdict> verdicts_;
  const EventClass* last_type_ = nullptr;
  const Verdict* last_verdict_ = nullptr;
};

}  // namespace shmtrace::trace
