// Checks ring settings, levels, filters and pids, and turns them into sessions and rules.
#include "ctl/control/requests.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "shm/event_names.h"
#include "shm/filter/glob.h"
#include "shm/filter/parser.h"
#include "shm/view/advice.h"

namespace shmtrace::ctl {
namespace {

constexpr uint64_t kMaxRingBytes = uint64_t{1} << 30;
constexpr uint64_t kMaxSubBuffers = 65536;

}  // namespace

shm::RingSettings RingRequest::settings(shm::OnFull default_on_full) const {
  shm::RingSettings settings;
  settings.on_full = on_full.value_or(default_on_full);
  settings.with_cpu = with_cpu ? 1 : 0;
  if (subbuf_size != 0) {
    if (subbuf_size < uint64_t{1} << shm::kSmallSizeLog2 || subbuf_size > uint64_t{1} << shm::kMaxSizeLog2) {
      throw std::invalid_argument("--subbuf-size must be from 4 KiB to 256 MiB");
    }
    const uint64_t default_budget = settings.budget();
    settings.subbuf_size_log2 = static_cast<uint8_t>(std::bit_width(subbuf_size - 1));
    settings.num_subbuf = static_cast<uint32_t>(
        std::clamp<uint64_t>(default_budget / settings.subbuf_size(), 2, settings.num_subbuf));
  }
  if (num_subbuf > kMaxSubBuffers) throw std::invalid_argument("--num-subbuf must be from 1 to 65536");
  if (num_subbuf != 0) settings.num_subbuf = static_cast<uint32_t>(num_subbuf);
  if (settings.budget() > kMaxRingBytes)
    throw std::invalid_argument("--subbuf-size times --num-subbuf must be at most 1 GiB");
  return settings;
}

uint8_t RuleRequest::least_level() const {
  if (level.empty()) return 0;
  std::string lowered = level;
  for (char& c : lowered) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c == '-' ? '_' : c;
  std::string_view name = lowered;
  if (!shm::take_prefix(name, "trace_")) shm::take_prefix(name, "lttng_ust_tracepoint_loglevel_");
  if (name == "error") name = "err";
  if (name == "warn") name = "warning";
  std::string known;
  for (uint8_t found = 1; found <= shm::kMaxLevel; ++found) {
    const std::string its = shm::name_of_level(found);
    if (name == its || fmt::format("debug_{}", name) == its || name == std::to_string(found - 1))
      return found;
    known += (found == 1 ? "" : ", ") + its;
  }
  throw std::invalid_argument(
      fmt::format("there is no level '{}'; give 0 to 14, or one of {}", level, known));
}

std::unique_ptr<shm::Selector> RuleRequest::selector() const {
  auto selector = std::make_unique<shm::Selector>();
  selector->sample = sample;
  if (!filter.empty()) selector->filter = shm::parse_filter(filter);
  return selector;
}

void RuleRequest::require_selectable() const {
  for (const std::string& pattern : patterns) {
    if (!is_selective() || !pattern.starts_with(shm::names::kFunctionGroup) ||
        !shm::glob_match(pattern, shm::kFunctionMarker))
      continue;
    throw std::invalid_argument(
        fmt::format("{}, whose entries and exits must nest; for fewer calls, use 'shmtrace record' with "
                    "--only, --hide, --depth or --min-duration",
                    shm::kCallsAreNotSelected));
  }
}

bool RuleRequest::takes_every_call() const {
  const auto matches = [](const std::string& pattern) {
    return shm::glob_match(pattern, shm::kFunctionMarker);
  };
  return is_selective() && std::ranges::any_of(patterns, matches) && selector()->filter.field_count == 0;
}

void RuleRequest::add_to(shm::Transaction& transaction, uint64_t session, shm::Scope scope,
                         bool enable) const {
  const uint16_t number = is_selective() ? transaction.add_selector(*selector(), filter) : 0;
  for (const std::string& pattern : patterns)
    transaction.add_rule(session, scope, pattern, enable, number, least_level());
}

shm::Scope scope_of(int32_t pid) {
  if (pid == 0) return {};
  const shm::ProcessStatus status = pid == getpid() ? shm::own_status() : shm::process_status(pid);
  if (status.identity.pid == 0 || status.zombie)
    throw std::runtime_error(
        fmt::format("there is no process {}; 'shmtrace list' shows the traced ones", pid));
  return {status.identity.tag(), pid, 0};
}

bool has_ended(shm::Scope scope) {
  const shm::ProcessStatus status = shm::process_status(scope.pid);
  return status.identity.tag() != scope.tag || status.zombie;
}

shm::Session& create_own_session(shm::Transaction& transaction, std::string_view prefix,
                                 const shm::RingSettings& ring, shm::Scope scope) {
  std::string name = fmt::format("{}{}", prefix, getpid());
  // A process in another pid namespace may have our pid.
  while (transaction.tables().find(name) != nullptr) name += "+";
  shm::Session& session = transaction.create(name, ring, shm::SessionState::kStarted);
  session.scope = scope;
  session.ends_with_collector = 1;
  return session;
}

}  // namespace shmtrace::ctl
