// A function counts once, and as patched if it was in any process. A warning names any process's refusal.
#include "collector/patch/patch_tally.h"

#include <fmt/core.h>

#include <set>

#include "base/units.h"
#include "base/words.h"
#include "collector/patch/probe_plans.h"
#include "shm/view/shell_word.h"
#include "trace/symbols/paths.h"

namespace shmtrace::collector {
namespace {

struct PatchShare {
  uint64_t done = 0;
  uint64_t all = 0;

  std::string text(const char* one, const char* many) const {
    return (done == all ? "" : base::format_count(done) + " of ") + base::format_count(all) + " " +
           (all == 1 ? one : many);
  }
};

}  // namespace

void PatchTally::add(const PlannedModule& module, std::span<const shm::PatchSite> sites, Refusal why_none) {
  for (size_t at = 0; at < module.taps.size(); ++at) {
    const Tap& tap = module.taps[at];
    if (tap.is_helper()) continue;
    const Refusal refusal = tap.refusal != Refusal::kNone ? tap.refusal
                            : tap.site < sites.size()     ? refusal_of(sites[tap.site].outcome)
                                                          : why_none;
    const Key key(tap.entry, tap.address, at < module.names.size() ? module.names[at] : "");
    Result& result = by_module_[module.path][key];
    const bool is_call = tap.entry == shm::PadEntry::kCall;
    if (result.refusal == Refusal::kNone && refusal != Refusal::kNone &&
        !(is_call && is_of_module(refusal))) {
      const char* group = tap.entry == shm::PadEntry::kProbe ? kProbeGroup : "";
      unpatched_.push_back(
          {is_call ? module.symbols->function_at(tap.address).name : group + module.names[at],
           explain(refusal)});
    }
    result.is_done |= refusal == Refusal::kNone;
    result.refusal = std::max(result.refusal, refusal);
    has_patched_any_ |= refusal == Refusal::kNone;
    lacks_landing_ |= refusal == Refusal::kNoLanding;
  }
}

std::string PatchTally::summary() const {
  std::map<shm::PadEntry, PatchShare> shares;
  std::pair<uint64_t, std::string> most_refused;
  for (const auto& [path, results] : by_module_) {
    uint64_t refused = 0;
    for (const auto& [key, result] : results) {
      const Refusal refusal = result.is_done ? Refusal::kNone : result.refusal;
      const shm::PadEntry entry = std::get<shm::PadEntry>(key);
      if (entry == shm::PadEntry::kCall && is_of_module(refusal)) continue;
      ++shares[entry].all;
      shares[entry].done += refusal == Refusal::kNone ? 1 : 0;
      refused += entry == shm::PadEntry::kCall && refusal != Refusal::kNone ? 1 : 0;
    }
    most_refused = std::max(most_refused, {refused, path});
  }
  std::vector<std::string> parts;
  parts.reserve(shares.size());
  for (const auto& [entry, share] : shares) {
    parts.push_back(entry == shm::PadEntry::kCall    ? share.text("function", "functions")
                    : entry == shm::PadEntry::kProbe ? share.text("probe", "probes")
                                                     : share.text("USDT site", "USDT sites"));
  }
  if (parts.empty()) return {};
  std::string text = "patched " + base::list_of(parts, "and");
  if (most_refused.first == 0 || !has_patched_any_) return text;
  return fmt::format("{}; to see why not the others: shmtrace list --functions {}", text,
                     shm::shell_word(most_refused.second));
}

std::vector<std::string> PatchTally::warnings() const {
  // What `list` could not explain, and all that the user named, by the reason.
  std::map<Refusal, std::set<std::string>> left;
  bool has_patched_calls = false;
  for (const auto& [path, results] : by_module_) {
    std::map<Refusal, uint64_t> calls;
    for (const auto& [key, result] : results) {
      const auto& [entry, address, name] = key;
      const Refusal refusal = result.refusal;
      if (entry == shm::PadEntry::kCall) {
        has_patched_calls |= result.is_done;
        // The summary counts a jump that could land in no process.
        if (refusal != Refusal::kNoLanding || result.is_done || !has_patched_any_) ++calls[refusal];
      } else if (refusal != Refusal::kNone) {
        left[refusal].insert(fmt::format("{} at {}+{:#x}", name, trace::name_part(path), address));
      }
    }
    for (const auto& [refusal, count] : calls) {
      if (is_of_module(refusal)) {
        left[refusal].insert(trace::name_part(path));
      } else if (refusal >= Refusal::kBytesDiffer || (!has_patched_any_ && refusal != Refusal::kNone)) {
        left[refusal].insert(
            fmt::format("{} of the functions of {}", base::format_count(count), trace::name_part(path)));
      }
    }
  }
  std::vector<std::string> lines;
  for (const auto& [refusal, things] : left) {
    // Nearly any glob matches something of the system's too.
    if (has_patched_calls && refusal == Refusal::kSystem) continue;
    lines.push_back(
        fmt::format("did not patch {}: {}", base::few_of({things.begin(), things.end()}), explain(refusal)));
  }
  if (missed_ != 0) {
    lines.push_back(fmt::format(
        "calls or arguments that were not recorded: {}, because the caller was generated code, the process "
        "had loaded libunwind.so.8 or run out of return stubs, or a USDT argument's memory could not be read",
        base::format_count(missed_)));
  }
  return lines;
}

}  // namespace shmtrace::collector
