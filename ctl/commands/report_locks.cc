#include <algorithm>

#include "base/table.h"
#include "base/units.h"
#include "ctl/commands/common.h"
#include "ctl/commands/resource_reports.h"
#include "ctl/report/lock_report.h"
#include "trace/query/resources.h"
#include "trace/symbols/module_symbols.h"

namespace shmtrace::ctl {
namespace {

using base::format_duration;
using base::Table;
using LockEntry = std::pair<const LockReport::Key, LockFigures>;

constexpr size_t kUsualLocks = 10;
constexpr size_t kShownSites = 3;

std::vector<std::pair<Party, uint64_t>> longest_first(const std::map<Party, uint64_t>& parties) {
  std::vector<std::pair<Party, uint64_t>> sorted(parties.begin(), parties.end());
  std::sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) {
    return std::tie(b.second, a.first.first, *a.first.second) <
           std::tie(a.second, b.first.first, *b.first.second);
  });
  return sorted;
}

int32_t pid_of(const LockEntry& lock) { return lock.first.first.first; }
std::string lock_name(const LockEntry& lock) {
  return lock.second.name.empty() ? trace::hex_number(lock.first.second) : lock.second.name;
}

void add_json(std::string& out, const trace::Roster& roster, const LockEntry& lock) {
  const LockFigures& figures = lock.second;
  base::JsonLine line(out);
  line.add("name", lock_name(lock))
      .add("kind", figures.is_condition ? "condition" : "lock")
      .add("pid", pid_of(lock))
      .add("process", roster.process_name(lock.first.first))
      .add("address", lock.first.second);
  line.add("waits", figures.waits)
      .add("unfinished", figures.unfinished)
      .add("wait_ns", figures.wait_ns)
      .add("max_ns", figures.max_ns);
  for (const auto& [key, parties] :
       {std::pair("waiters", &figures.waiters), std::pair("holders", &figures.holders)}) {
    line.add_objects(key, longest_first(*parties), [&](base::JsonLine& object, const auto& entry) {
      const auto& [party, ns] = entry;
      party.second->add_to(object);
      object.add("tid", party.first)
          .add("thread", roster.thread_name(pid_of(lock), party.first))
          .add("wait_ns", ns);
    });
  }
  line.end();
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

void add_parties(Table& table, const trace::Roster& roster, int32_t pid, const std::string& role,
                 const std::map<Party, uint64_t>& parties) {
  const std::vector<Crowd> crowds = by_site(parties);
  const size_t shown = std::min(crowds.size(), kShownSites);
  for (const Crowd& crowd : std::span(crowds).first(shown)) {
    const int32_t tid = crowd.tids[0];
    const std::string who = crowd.tids.size() == 1
                                ? role + " " + std::to_string(tid) + " " + roster.thread_name(pid, tid)
                                : base::format_count(crowd.tids.size()) + " " + role + "s";
    table.add_row({format_duration(crowd.ns), "", "", "", "  " + who + ": " + crowd.site->text()});
  }
  if (shown == crowds.size()) return;
  uint64_t other_ns = 0;
  for (const Crowd& crowd : std::span(crowds).subspan(shown)) other_ns += crowd.ns;
  table.add_row({format_duration(other_ns), "", "", "",
                 "  (" + role + "s at " + count_of(crowds.size() - shown, "more site", "more sites") + ")"});
}

void add_rows(Table& table, const trace::Roster& roster, const LockEntry& lock) {
  const LockFigures& figures = lock.second;
  const std::string stuck =
      figures.unfinished != 0
          ? "  (" + count_of(figures.unfinished, "thread", "threads") + " still waiting at the end)"
          : "";
  table.add_row({format_duration(figures.wait_ns), base::format_count(figures.waits),
                 format_duration(figures.max_ns), std::to_string(pid_of(lock)), lock_name(lock) + stuck});
  add_parties(table, roster, pid_of(lock), "waiter", figures.waiters);
  add_parties(table, roster, pid_of(lock), "holder", figures.holders);
}

}  // namespace

int report_locks(const ResourceRequest& request) {
  trace::SelectedReader reader(request.selection);
  const LockReport report(reader);
  std::string out;
  // An idle thread waits on a condition for as long as it likes, which says nothing against a lock.
  for (const bool conditions : {false, true}) {
    std::vector<const LockEntry*> locks;
    for (const LockEntry& lock : report.locks) {
      if (lock.second.is_condition == conditions) locks.push_back(&lock);
    }
    std::stable_sort(locks.begin(), locks.end(), [](const LockEntry* a, const LockEntry* b) {
      return a->second.wait_ns > b->second.wait_ns;
    });
    const size_t shown = std::min(locks.size(), request.rows(kUsualLocks));
    Table table({{"WAITED", Table::kRight},
                 {"WAITS", Table::kRight},
                 {"MAX", Table::kRight},
                 {"PID", Table::kRight},
                 {conditions ? "CONDITION" : "LOCK"}});
    for (const LockEntry* lock : std::span(locks).first(shown))
      request.json ? add_json(out, report.roster, *lock) : add_rows(table, report.roster, *lock);
    if (!request.json && shown < locks.size())
      table.add_row({"", "", "", "", "(" + base::format_count(locks.size() - shown) + " more)"});
    if (!table.empty()) out += (out.empty() ? "" : "\n") + table.text();
  }
  write_output(out);
  if (report.lost != 0)
    log_warning(count_of(report.lost, "event was", "events were") +
                " lost, so waits and holders are missing");
  if (report.roster.any(&trace::Roster::Process::locks_filtered))
    log_warning("locks were recorded with --filter or --sample, so waits may be missing and holders wrong");
  const int status = reader.finish();
  if (!report.locks.empty()) return status;
  if (report.acquisitions != 0 && reader.takes_everything()) {
    log_info("no thread had to wait for a pthread lock, in " +
             count_of(report.acquisitions, "acquisition", "acquisitions"));
  } else {
    trace::explain_absence(trace::Resource::kLocks, reader);
  }
  return status;
}

}  // namespace shmtrace::ctl
