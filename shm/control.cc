// Creates and opens the control object, and reads its current table.
#include "shm/control.h"

#include <cstddef>

#include "shm/directory.h"

namespace shmtrace::shm {
namespace {

// Not pwrite: someone else may be creating the file too, and be using it already.
long allocate(int fd, uint64_t offset, uint64_t size) {
  const long result = sys(SYS_fallocate, fd, 0, offset, size);
  return result == -EOPNOTSUPP ? 0 : result;
}

}  // namespace

bool RuleSet::mentions(uint64_t tag) const {
  const auto has_tag = [tag](const auto& item) { return item.scope.tag == tag; };
  return std::any_of(sessions.begin(), sessions.end(), has_tag) ||
         std::any_of(rules.begin(), rules.end(), has_tag);
}

Session RuleSet::implied_default() const {
  Session session{};
  session.id = default_session;
  session.state = SessionState::kStarted;
  set_text(session.name, kDefaultSession);
  return session;
}

uint64_t Control::session_id(uint64_t serial, uint32_t index) const {
  constexpr uint64_t kTopBit = uint64_t{1} << 39;
  return (kTopBit | ((live.epoch.load() + serial) & (kTopBit - 1))) << 8 | index;
}

RuleSet Control::rule_set(uint64_t of_generation, const ControlView& view) const {
  const TableHead head = heads[of_generation & 1];
  const Table& table = tables[of_generation & 1];
  return {{table.sessions, std::min(head.session_count, view.sessions)},
          {table.rules, std::min(head.rule_count, view.rules)},
          {table.text, std::min(head.text_size, view.text)},
          session_id(head.default_serial, 0),
          head.last_serial};
}

bool Control::fits(const ControlView& view) const {
  const uint64_t current = generation.load();
  const TableHead head = heads[current & 1];
  const auto in_view = [&](const Rule& rule) {
    return rule.selector == 0 || view.has_selector(rule.selector);
  };
  return head.session_count <= view.sessions && head.rule_count <= view.rules &&
         head.text_size <= view.text && std::ranges::all_of(rule_set(current, view).rules, in_view);
}

Fd open_control(int directory, uid_t owner) {
  Fd file = open_at(directory, kControlName, O_RDWR | O_CREAT);
  if (!file) return file;
  struct stat status {};
  if (!stat_of(file.get(), status) || !S_ISREG(status.st_mode)) return Fd(-EINVAL);
  if (status.st_uid != owner) {
    // Root may just have created it for the owner. Anything else, such as a link to root's own file, is
    // refused.
    const bool fresh = status.st_size == 0 && status.st_nlink == 1;
    if (!fresh || sys(SYS_fchown, file.get(), owner, -1) != 0) return Fd(-EACCES);
  }
  if (static_cast<uint64_t>(status.st_size) >= sizeof(Control)) return file;

  if (file_size_limit() < sizeof(Control)) return Fd(-EFBIG);
  long result = allocate(file.get(), 0, sizeof(Control::generation) + sizeof(Control::heads));
  if (result == 0)
    result = allocate(file.get(), offsetof(Control, live), sizeof(LiveHeader) + sizeof(SessionLive));
  if (result == 0) result = sys(SYS_ftruncate, file.get(), sizeof(Control));
  return result == 0 ? std::move(file) : Fd(result);
}

bool adopt_control(Control& control) {
  if (control.live.magic.load() == 0) {
    uint64_t unset = 0;
    control.live.epoch.compare_exchange_strong(unset, hash_word(monotonic_ns(), calendar_offset_ns()) | 1);
    unset = 0;
    control.live.magic.compare_exchange_strong(unset, kControlMagic | kControlVersion);
  }
  return control.live.magic.load() == (kControlMagic | kControlVersion);
}

}  // namespace shmtrace::shm
