// Reads what a Selection asks for, and what is needed to understand it.
#pragma once

#include <map>
#include <memory>

#include "collector/trace/trace_reader.h"
#include "ctl/select/selection.h"

namespace shmtrace::ctl {

class Selector;

/// Records come in time order, as from a TraceReader, and an end comes only if its beginning did, or if the
/// trace lacks that. Besides what was asked for, there are:
///
/// - the gaps that may have taken some of it;
/// - as context, the `shmtrace:*` notes of the chosen processes up to --to, at their own times;
/// - as context, a beginning at --from and an end at --to for each span or call that is open there.
class SelectedReader {
 public:
  /// Throws std::invalid_argument for a bad selection.
  explicit SelectedReader(const Selection& selection);
  ~SelectedReader();

  /// Null at the end. The record and its values last until the next call; its class, as long as the reader.
  const collector::Record* next() { return selector_ == nullptr ? reader_.next() : next_selected(); }

  /// Whether the current record is only context.
  bool is_context() const;

  /// Of the trace that the current record came from.
  const collector::TraceInfo& info() const;

  /// Numbers the recordings from 0; the chunks of one share a number. Origins already differ between
  /// recordings, in their `image`. This is for matching by pid and tid alone.
  uint32_t source() const;

  /// What was skipped because it is damaged. Complete once next() has returned null.
  const std::vector<std::string>& warnings() const { return reader_.warnings(); }

  /// Call it after the output. Logs warnings(), and what the selection named but the traces lack. Returns
  /// the exit status, which is 1 if a trace is damaged.
  int finish();

 private:
  const collector::Record* next_selected();

  collector::TraceReader reader_;
  std::unique_ptr<Selector> selector_;
  mutable std::map<std::tuple<std::string, std::string, int64_t>, uint32_t> sources_;
};

}  // namespace shmtrace::ctl
