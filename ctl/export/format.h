// What a format of `shmtrace export` provides. Each has a folder here, and a line in formats.cc.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/command_line.h"
#include "ctl/export/earlier_chunks.h"
#include "ctl/output/destination.h"
#include "trace/query/visitor.h"

namespace shmtrace::ctl {

/// Writes one export, as the trace is replayed to it.
class Exporter : public trace::Visitor {
 public:
  /// Whether it sums a Weight, and the trace had none.
  virtual bool lacks_weight() const { return false; }
  /// For a profile whose Weight is_of_blocks(): it gets these calls, and no replay. `stack` may be null.
  virtual void add_stack(const std::string& /*process*/, const trace::Stack* /*stack*/, uint64_t /*bytes*/,
                         bool /*is_estimate*/) {}
  /// Called after the replay, to write what remains.
  virtual void finish() {}

 protected:
  /// Empties the `text_memo` of each thread to which, or to whose process, the note may give another name.
  static void clear_outdated_memos(Thread& thread, const Event& note) {
    const trace::Role role = note.type->role;
    if (role != trace::Role::kProcessStart && role != trace::Role::kThreadName) return;
    thread.text_memo.clear();
    if (role == trace::Role::kThreadName && thread.tid != thread.process->pid) return;
    for (auto& [tid, each] : thread.process->threads) each.text_memo.clear();
  }
};

/// What the width of a frame in a profile stands for.
enum class Weight : uint8_t {
  kTime,
  kBytes,
  kLockWait,
  kOnCpu,
  kOffCpu,
  kLiveBytes,
  kPeakBytes,
  kLeakedBytes
};

/// Whether it depends on which blocks were freed.
constexpr bool is_of_blocks(Weight weight) { return weight >= Weight::kLiveBytes; }
/// Whether it comes from the profiler's samples.
constexpr bool is_of_samples(Weight weight) { return weight == Weight::kOnCpu || weight == Weight::kOffCpu; }
constexpr bool is_in_bytes(Weight weight) { return weight == Weight::kBytes || is_of_blocks(weight); }

struct ExportRequest {
  Destination& output;
  Weight weight;
  const trace::TraceInfo& info;            ///< Of the first trace.
  const std::vector<std::string>& labels;  ///< The fields that --label names.
  const trace::SelectedReader& reader;
  const EarlierChunks& earlier;
};

struct Format {
  enum class Kind : uint8_t {
    kTimeline,  ///< For Perfetto's viewer, which runs in a browser.
    kProfile,   ///< Sums a Weight over call paths.
    kSpans,     ///< Has a record for each span or call.
    kRecords,   ///< Keeps each record.
  };

  std::string name;     ///< The value of --format.
  std::string purpose;  ///< For the help, like "a table for SQL".
  Kind kind = Kind::kRecords;
  std::vector<std::string> endings{};       ///< A path with one of these needs no --format.
  std::vector<std::string> rare_endings{};  ///< The same, but the help leaves them out.
  std::string advice{};                     ///< Follows the message of success, like "open it in a browser".
  /// Adds the format's own options, if it has any, and returns them. They are refused with any other format.
  std::function<std::vector<base::Argument>(base::Command&)> define{};
  bool has_numbered_files = false;  ///< Whether it uses Destination::next_file().
  std::function<std::unique_ptr<Exporter>(const ExportRequest&)> make;
};

}  // namespace shmtrace::ctl
