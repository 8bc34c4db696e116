// report --locks: locks by the time waited for them, with who waited and who held them.
#include <fmt/core.h>

#include <algorithm>

#include "ctl/report/analysis.h"
#include "ctl/report/locks/lock_report.h"
#include "trace/query/resources.h"

namespace shmtrace::ctl {
namespace {

using LockEntry = std::pair<const LockReport::Key, LockFigures>;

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

void add_lock(Row& row, const LockReport& report, const LockEntry& lock) {
  const auto& [image_key, address] = lock.first;
  const LockFigures& figures = lock.second;
  const trace::Image& image = report.processes.image(image_key);
  const std::string name = report.name_of(lock.first);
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
}

class LockAnalysis final : public Analysis {
 public:
  Definition define(base::Command& command) override {
    return {"--locks",
            command.flag("--locks", is_chosen_, "Locks by the time waited, with who waited and who held.")};
  }

  void read(const ReportRequest& request) override {
    trace::Selection selection = request.selection;
    selection.is_needed = LockReport::changes_holders;
    reader_.emplace(selection);
    read_all(*reader_, report_.emplace(*reader_));
  }

  // Conditions get a table of their own: idle threads wait on them for long, which is no sign of contention.
  void write(Rows& rows) override {
    for (const bool conditions : {false, true}) {
      std::vector<const LockEntry*> locks;
      for (const LockEntry& lock : report_->locks) {
        if (lock.second.is_condition == conditions) locks.push_back(&lock);
      }
      std::stable_sort(locks.begin(), locks.end(), [](const LockEntry* a, const LockEntry* b) {
        return a->second.wait_ns > b->second.wait_ns;
      });
      Rows::Section& section = rows.section({{"WAITED", "wait_ns", Unit::kDuration},
                                             {"WAITS", "waits", Unit::kCount},
                                             {"MAX", "max_ns", Unit::kDuration},
                                             {"PID", "pid", Unit::kNumber},
                                             {conditions ? "CONDITION" : "LOCK", "name"}});
      for (const LockEntry* lock : section.first(locks, kUsualLocks))
        add_lock(section.row(), *report_, *lock);
    }
  }

  int finish() override {
    if (report_->lost != 0)
      log_warning(fmt::format("{}, so waits and holders are missing", events_lost(report_->lost)));
    if (report_->processes.any_image(&trace::Image::locks_filtered))
      log_warning("locks were recorded with --filter or --sample, so waits may be missing and holders wrong");
    const int status = reader_->finish();
    if (!report_->locks.empty()) return status;
    if (report_->acquisitions != 0 && reader_->takes_everything()) {
      log_info(fmt::format("no thread had to wait for a pthread lock, in {}",
                           count_of(report_->acquisitions, "acquisition", "acquisitions")));
    } else {
      trace::explain_absence(trace::Resource::kLocks, *reader_);
    }
    return status;
  }

 private:
  bool is_chosen_ = false;
  std::optional<trace::SelectedReader> reader_;
  std::optional<LockReport> report_;
};

}  // namespace

std::unique_ptr<Analysis> lock_analysis() { return std::make_unique<LockAnalysis>(); }

}  // namespace shmtrace::ctl
