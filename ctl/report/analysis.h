// What an analysis of `shmtrace report` provides. Each has a folder here, and a line in analyses.cc.
#pragma once

#include <optional>

#include "base/command_line.h"
#include "base/log.h"
#include "base/rows.h"
#include "base/units.h"
#include "ctl/report/breakdown.h"
#include "trace/model/call_tree.h"
#include "trace/query/selected_reader.h"

namespace shmtrace::ctl {

using base::count_of;
using base::log_info;
using base::log_warning;
using base::Row;
using base::Rows;
using base::Unit;

/// The options that all analyses share.
struct ReportRequest {
  trace::Selection selection;
  bool json = false;
  bool diff = false;  ///< Compare two traces. Set only for an analysis that `compares`.
  // Options of other analyses, for one that `borrows` them. Each is set only if it was given.
  bool tree = false;
  std::optional<std::string> callers{};
  std::optional<std::string> sort{};
  Breakdown breakdown{};  ///< Not yet parsed.
};

/// `report` calls define() on every analysis. On the chosen one it then calls read(), write() and finish().
class Analysis {
 public:
  struct Definition {
    std::string title;                      ///< For messages, like "the report of spans and functions".
    std::optional<base::Argument> chooser;  ///< The option that asks for it. The default analysis has none.
    std::vector<base::Argument> options{};  ///< Its other options, which are refused with any other analysis.
    bool compares = false;                  ///< Whether it takes --diff.
    std::vector<std::string> borrows{};     ///< The names of other analyses' options that it takes too.
  };

  virtual ~Analysis() = default;

  /// Adds its options and examples to the command.
  virtual Definition define(base::Command& command) = 0;
  /// Called if the chosen analysis borrows an option of this one, and it was given. Puts it in the request.
  virtual void lend(ReportRequest& /*request*/) const {}
  /// Reads the traces. The request lasts until after finish().
  virtual void read(const ReportRequest& request) = 0;
  virtual void write(Rows& rows) = 0;
  /// Called once the rows have been output. Logs warnings and advice, and returns the exit status.
  virtual int finish() = 0;
};

/// Gives every record to each of `sums`, in one pass, and then finishes them.
template <class... Sums>
void read_all(trace::SelectedReader& reader, Sums&... sums) {
  while (const trace::Record* record = reader.next()) (sums.add(*record), ...);
  (sums.finish(), ...);
}

inline const char* kind_of(const trace::CallTree::Subject& subject) {
  return subject.is_function ? "function" : "span";
}

/// Like "3 events were lost".
inline std::string events_lost(uint64_t count) {
  return count_of(count, "event was lost", "events were lost");
}

}  // namespace shmtrace::ctl
