// report --locks: locks by the time waited for them, with who waited and who held them.
#include <fmt/core.h>

#include <algorithm>

#include "ctl/report/analysis.h"
#include "ctl/report/locks/lock_report.h"
#include "trace/query/resources.h"

namespace shmtrace::ctl {
namespace {

constexpr size_t kUsualLocks = 10;
constexpr size_t kShownSites = 3;

std::vector<Row> party_rows(const trace::Image& image, const std::map<Party, uint64_t>& parties) {
  std::vector<Row> rows;
  for (const auto& [party, ns] : longest_first(parties)) {
    const auto [tid, site] = party;
    site->add_to(rows.emplace_back())
        .add("tid", tid)
        .add("thread", image.thread_name(tid))
        .add("wait_ns", ns);
  }
  return rows;
}

/// The threads that asked for a lock at one place.
struct Crowd {
  const Site* site = nullptr;
  std::vector<int32_t> tids;
  uint64_t ns = 0;
};

std::vector<Crowd> by_site(const std::map<Party, uint64_t>& parties) {
  std::map<Site, Crowd> crowds;
  for (const auto& [party, ns] : parties) {
    Crowd& crowd = crowds[*party.second];
    crowd.site = party.second;
    crowd.tids.push_back(party.first);
    crowd.ns += ns;
  }
  std::vector<Crowd> sorted;
  sorted.reserve(crowds.size());
  for (auto& [site, crowd] : crowds) sorted.push_back(std::move(crowd));
  std::stable_sort(sorted.begin(), sorted.end(), [](const Crowd& a, const Crowd& b) { return a.ns > b.ns; });
  return sorted;
}

void show_parties(Row& row, const trace::Image& image, std::string_view role,
                  const std::map<Party, uint64_t>& parties) {
  const std::vector<Crowd> crowds = by_site(parties);
  const size_t shown = std::min(crowds.size(), kShownSites);
  for (const Crowd& crowd : std::span(crowds).first(shown)) {
    const int32_t tid = crowd.tids[0];
    const std::string who = crowd.tids.size() == 1
                                ? fmt::format("{} {} {}", role, tid, image.thread_name(tid))
                                : fmt::format("{} {}s", base::format_count(crowd.tids.size()), role);
    row.detail().show("wait_ns", crowd.ns).show("name", fmt::format("  {}: {}", who, crowd.site->text()));
  }
  if (shown == crowds.size()) return;
  uint64_t other_ns = 0;
  for (const Crowd& crowd : std::span(crowds).subspan(shown)) other_ns += crowd.ns;
  const std::string sites = count_of(crowds.size() - shown, "more site", "more sites");
  row.detail().show("wait_ns", other_ns).show("name", fmt::format("  ({}s at {})", role, sites));
}

/// A lock that was waited for or held.
struct LockEntry {
  LockReport::Key key;
  const LockFigures* figures;
  const Holds* holds;  ///< May be null.
  HoldTimes held{};    ///< Their sum.
};

Row& add_hold_times(Row& row, const HoldTimes& times) {
  return row.add("holds", times.holds).add("hold_ns", times.hold_ns).add("max_hold_ns", times.max_ns);
}

void add_holds(Row& row, const LockEntry& lock, bool is_shown) {
  std::vector<std::pair<const Site*, HoldTimes>> sites;
  if (lock.holds != nullptr) sites.assign(lock.holds->begin(), lock.holds->end());
  std::ranges::sort(sites, [](const auto& a, const auto& b) {
    return std::tie(b.second.hold_ns, *a.first) < std::tie(a.second.hold_ns, *b.first);
  });
  std::vector<Row> objects;
  HoldTimes others;
  for (const auto& [site, times] : sites) {
    if (objects.size() >= kShownSites) {
      others.add(times);
    } else if (is_shown) {
      add_hold_times(row.detail(), times).show("name", fmt::format("  taken in {}", site->text()));
    }
    add_hold_times(site->add_to(objects.emplace_back()), times);
  }
  if (is_shown && others.holds != 0) {
    const std::string more = count_of(sites.size() - kShownSites, "more site", "more sites");
    add_hold_times(row.detail(), others).show("name", fmt::format("  (taken at {})", more));
  }
  add_hold_times(row, lock.held).add("hold_sites", objects);
}

void add_lock(Row& row, const LockReport& report, const LockEntry& lock, bool shows_holds) {
  const auto& [image_key, address] = lock.key;
  const LockFigures& figures = *lock.figures;
  const trace::Image& image = report.processes.image(image_key);
  const std::string name = report.name_of(lock.key);
  row.add("name", name).add("kind", figures.is_condition ? "condition" : "lock");
  row.add("pid", image_key.first).add("process", image.name).add("address", address);
  row.add("waits", figures.waits).add("unfinished", figures.unfinished);
  row.add("wait_ns", figures.wait_ns).add("max_ns", figures.max_ns);
  row.add("waiters", party_rows(image, figures.waiters)).add("holders", party_rows(image, figures.holders));
  if (figures.unfinished != 0)
    row.show("name", fmt::format("{}  ({} still waiting at the end)", name,
                                 count_of(figures.unfinished, "thread", "threads")));
  show_parties(row, image, "waiter", figures.waiters);
  show_parties(row, image, "holder", figures.holders);
  if (figures.is_condition) return;

  const auto add_rest = [&](const char* key, uint64_t ns, const char* text) {
    row.add(key, ns);
    if (shows_holds && ns != 0) row.detail().show("wait_ns", ns).show("name", text);
  };
  add_rest("unknown_holder_ns", figures.unknown_holder_ns,
           "  unknown holder: the trace lacks its acquisition");
  add_rest("handover_ns", figures.handover_ns(), "  no holder: waiters were waking up");
  add_holds(row, lock, shows_holds);
}

class LockAnalysis final : public Analysis {
 public:
  Definition define(base::Command& command) override {
    return {"--locks",
            command.flag("--locks", is_chosen_, "Locks by the time waited, with who waited and who held."),
            {command.flag("--holds", shows_holds_,
                          "With --locks: also how long each lock was held, contended or not, and the waiting "
                          "that no holder accounts for.")}};
  }

  void read(const ReportRequest& request) override {
    trace::Selection selection = request.selection;
    selection.is_needed = LockReport::changes_holders;
    report_.emplace(reader_.emplace(selection)).times_holds = shows_holds_ || request.json;
    read_all(*reader_, *report_);
  }

  // Conditions get a table of their own: idle threads wait on them for long, which is no sign of contention.
  void write(Rows& rows) override {
    for (const bool conditions : {false, true}) {
      std::vector<base::Column> columns = {{"WAITED", "wait_ns", Unit::kDuration},
                                           {"WAITS", "waits", Unit::kCount},
                                           {"MAX", "max_ns", Unit::kDuration}};
      if (shows_holds_ && !conditions) {
        columns.push_back({"HELD", "hold_ns", Unit::kDuration});
        columns.push_back({"HOLDS", "holds", Unit::kCount});
        columns.push_back({"MAX", "max_hold_ns", Unit::kDuration});
      }
      columns.push_back({"PID", "pid", Unit::kNumber});
      columns.push_back({conditions ? "CONDITION" : "LOCK", "name"});
      Rows::Section& section = rows.section(columns);
      const std::vector<LockEntry> locks = longest_waited(conditions);
      for (const LockEntry& lock : section.first(locks, kUsualLocks))
        add_lock(section.row(), *report_, lock, shows_holds_);
    }
  }

  int finish() override {
    if (report_->lost != 0)
      log_warning(fmt::format("{}, so waits and holders are missing", events_lost(report_->lost)));
    if (report_->processes.any_image(&trace::Image::locks_filtered))
      log_warning("locks were recorded with --filter or --sample, so waits may be missing and holders wrong");
    if (report_->untimed_holds != 0) {
      log_warning(fmt::format(
          "more than {} locks were held, so the hold times lack {}; select less, as with --pid or --from",
          base::format_count(LockReport::kMaxHeldLocks), count_of(report_->untimed_holds, "hold", "holds")));
    }
    const int status = reader_->finish();
    if (!report_->locks.empty() || (shows_holds_ && !report_->holds.empty())) return status;
    if (report_->acquisitions != 0 && reader_->takes_everything()) {
      log_info(fmt::format("no thread had to wait for a pthread lock, in {}",
                           count_of(report_->acquisitions, "acquisition", "acquisitions")));
    } else {
      trace::explain_absence(trace::Resource::kLocks, *reader_);
    }
    return status;
  }

 private:
  std::vector<LockEntry> longest_waited(bool conditions) const {
    static const LockFigures kNoWaits;
    std::vector<LockEntry> locks;
    for (const auto& [key, figures] : report_->locks) {
      const auto holds = report_->holds.find(key);
      if (figures.is_condition == conditions)
        locks.push_back({key, &figures, holds != report_->holds.end() ? &holds->second : nullptr});
    }
    for (const auto& [key, holds] : report_->holds) {
      if (shows_holds_ && !conditions && !report_->locks.contains(key))
        locks.push_back({key, &kNoWaits, &holds});
    }
    for (LockEntry& lock : locks) {
      if (lock.holds == nullptr) continue;
      for (const auto& [site, times] : *lock.holds) lock.held.add(times);
    }
    std::ranges::stable_sort(locks, std::greater<>(), [&](const LockEntry& lock) {
      return std::pair(lock.figures->wait_ns, shows_holds_ ? lock.held.hold_ns : 0);
    });
    return locks;
  }

  bool is_chosen_ = false;
  bool shows_holds_ = false;
  std::optional<trace::SelectedReader> reader_;
  std::optional<LockReport> report_;
};

}  // namespace

std::unique_ptr<Analysis> lock_analysis() { return std::make_unique<LockAnalysis>(); }

}  // namespace shmtrace::ctl
