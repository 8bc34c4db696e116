// What a user asks of a session, checked and put in the terms of the control object.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shm/view/transaction.h"

namespace shmtrace::ctl {

/// Zero or empty means the default.
struct RingRequest {
  uint64_t subbuf_size = 0;
  uint64_t num_subbuf = 0;
  std::optional<shm::OnFull> on_full;
  bool with_cpu = false;

  /// Throws std::invalid_argument if it is out of bounds.
  shm::RingSettings settings(shm::OnFull default_on_full) const;
};

struct RuleRequest {
  std::vector<std::string> patterns;
  int32_t pid = 0;  ///< 0: every process.
  std::string filter;
  uint64_t sample = 0;
  std::string level{};  ///< Only markers at least this severe: LTTng's name or number. Empty: all.

  /// Returns the level as a Rule stores it. Throws std::invalid_argument if there is no such level.
  uint8_t least_level() const;
  /// Throws std::invalid_argument if the filter is wrong.
  std::unique_ptr<shm::Selector> selector() const;
  bool is_selective() const { return !filter.empty() || sample > 1; }
  /// Throws std::invalid_argument if the request filters or samples, and a pattern names the function calls.
  /// Single calls cannot be left out, because entries and exits must nest.
  void require_selectable() const;
  /// Whether the request filters or samples, and yet switches every function call on.
  bool takes_every_call() const;
  void add_to(shm::Transaction& transaction, uint64_t session, shm::Scope scope, bool enable) const;
};

/// Throws if there is no such process.
shm::Scope scope_of(int32_t pid);
/// Whether the process that scope_of() found is gone.
bool has_ended(shm::Scope scope);

/// Starts a session that ends with this process, which is to be its collector. Its name is `prefix` and our
/// pid.
shm::Session& create_own_session(shm::Transaction& transaction, std::string_view prefix,
                                 const shm::RingSettings& ring, shm::Scope scope);

}  // namespace shmtrace::ctl
