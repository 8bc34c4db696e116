// Decides which dead processes' segments to keep, and removes the rest.
#include "shm/leftovers.h"

#include <dirent.h>
#include <sys/statfs.h>

#include "shm/segment.h"

namespace shmtrace::shm {
namespace {

constexpr int kProbesPerStart = 4;
constexpr int kSkipsAfterIdleSweep = 31;
constexpr uint64_t kUnbornPatienceSeconds = 60;

// Reads rather than maps, since the file may be cut short or not be a segment.
bool read_header(int fd, SegmentHeader& header) {
  return sys(SYS_pread64, fd, &header, sizeof header, 0) == sizeof header && header.magic == kSegmentMagic &&
         header.version == kSegmentVersion;
}

bool is_unfinished(const RingHeader& ring) {
  return ring.session.load() != 0 && ring.progress.finished.load() == 0;
}

bool has_something_to_show(const SegmentHeader& header) {
  return std::any_of(header.rings, header.rings + kMaxRings, [&](const RingHeader& ring) {
    if (ring.session.load() == 0 || ring.used.load() == 0) return false;
    // A flight recorder's crash is there to be inspected, even if a collector has had its events.
    const bool crashed =
        header.end.load() == ImageEnd::kNone && ring.settings.load().on_full == OnFull::kOverwrite;
    return crashed || ring.progress.left.load() == 0;
  });
}

int64_t calendar_ns() { return static_cast<int64_t>(monotonic_ns()) + calendar_offset_ns(); }

// If the calendar has stepped back, moves the entries' times back too. Otherwise each new entry would look
// like the oldest.
void move_before(std::span<Leftover> entries, int64_t now) {
  int64_t latest = 0;
  for (const Leftover& entry : entries) latest = std::max(latest, entry.id != 0 ? entry.found_at : 0);
  if (latest <= now) return;
  for (Leftover& entry : entries)
    entry.found_at = static_cast<int64_t>(static_cast<uint64_t>(entry.found_at) - latest + now - 1);
}

}  // namespace

bool sweep_is_due(Control& control) {
  return control.live.sweeps_to_skip.load() <= 0 || control.live.sweeps_to_skip.fetch_sub(1) <= 0;
}

Sweeper::Sweeper(int directory, int control_fd, Control& control, uint64_t patience_ns)
    : directory_(directory),
      control_fd_(control_fd),
      control_(control),
      locked_(lock_byte_within(control_fd, kSweeperLockByte, patience_ns)) {}

Sweeper::~Sweeper() {
  if (locked_) lock_byte(control_fd_, kSweeperLockByte, LockMode::kRelease);
}

void Sweeper::sweep_a_little(SegmentName own) {
  if (!locked_) return;
  const Leftover previous = std::exchange(control_.live.newest, {own.id, own.pid, 0, 0});
  if (previous.id != 0) settle({previous.id, previous.pid});

  alignas(dirent64) char entries[512];
  int64_t& position = control_.live.sweep_position;
  const bool placed = sys(SYS_lseek, directory_, position, SEEK_SET) >= 0;
  const long size = placed ? sys(SYS_getdents64, directory_, entries, sizeof entries) : 0;
  if (size <= 0) position = 0;
  int probes = 0;
  for (long at = 0; at < size && probes < kProbesPerStart;) {
    const auto* entry = reinterpret_cast<const dirent64*>(entries + at);
    const char* text = entries + at + offsetof(dirent64, d_name);
    at += entry->d_reclen;
    position = entry->d_off;
    if (const auto unborn = SegmentName::parse(text, kNewSegmentPrefix)) settle_unborn(*unborn);
    const auto name = SegmentName::parse(text);
    if (!name || name->id == own.id || name->id == previous.id || find(name->id) != nullptr) continue;
    settle(*name);
    ++probes;
  }
  control_.live.sweeps_to_skip.store(left_to_collector_ && !found_work_ ? kSkipsAfterIdleSweep : 0);
}

bool Sweeper::awaits_collector(int segment_fd) const {
  SegmentHeader header;
  return read_header(segment_fd, header) &&
         std::any_of(header.rings, header.rings + kMaxRings, [&](const RingHeader& ring) {
           return is_unfinished(ring) &&
                  byte_is_locked(control_fd_, collector_lock_byte(ring.session.load()));
         });
}

void Sweeper::settle(SegmentName name) {
  if (!locked_) return;
  const Fd file = open_at(directory_, name.text().c_str(), O_RDONLY);
  struct stat status {};
  if (!file || byte_is_locked(file.get(), kAliveLockByte) || !stat_of(file.get(), status)) return;
  const bool awaited = awaits_collector(file.get());
  (awaited ? left_to_collector_ : found_work_) = true;
  if (awaited) return;

  // What cannot be read here may be a newer version's, or be worth a look: it is kept like any other.
  SegmentHeader header;
  const bool readable = read_header(file.get(), header);
  const bool watched = readable && header.end.load() == ImageEnd::kNone &&
                       std::any_of(header.rings, header.rings + kMaxRings, [&](const RingHeader& ring) {
                         return ring.session.load() != 0 &&
                                byte_is_locked(control_fd_, watcher_lock_byte(ring.session.load()));
                       });
  if (readable && !watched && !has_something_to_show(header)) return remove(name);
  if (find(name.id) != nullptr) return;
  const uint64_t ended = readable ? header.ended_ns.load() : 0;
  const int64_t now = calendar_ns();
  move_before(control_.live.leftovers, now);
  const int64_t found_at =
      ended != 0 ? std::min(now, static_cast<int64_t>(ended + header.process.calendar_offset_ns)) : now;
  keep({name.id, name.pid, static_cast<uint32_t>(status.st_blocks / 2), found_at});
}

void Sweeper::settle_unborn(SegmentName name) const {
  const auto text = name.text(kNewSegmentPrefix);
  const Fd file = open_at(directory_, text.c_str(), O_RDONLY);
  struct stat status {};
  if (!file || byte_is_locked(file.get(), kAliveLockByte) || !stat_of(file.get(), status)) return;
  // Its creator locks it before writing to it, so only an empty one can be waiting for its lock.
  const auto age = static_cast<uint64_t>(calendar_ns() / static_cast<int64_t>(kSecond) - status.st_mtime);
  const bool abandoned =
      status.st_size > 0 ? !byte_is_locked(file.get(), kAliveLockByte) : age + 1 > kUnbornPatienceSeconds;
  if (abandoned) sys(SYS_unlinkat, directory_, text.c_str(), 0);
}

void Sweeper::remove(SegmentName name) {
  if (!locked_) return;
  sys(SYS_unlinkat, directory_, name.text().c_str(), 0);
  if (Leftover* entry = find(name.id)) *entry = {};
}

Leftover* Sweeper::find(uint64_t id) const {
  for (Leftover& entry : control_.live.leftovers) {
    if (entry.id == id) return &entry;
  }
  return nullptr;
}

void Sweeper::keep(Leftover newcomer) {
  struct statfs system {};
  const bool limited = sys(SYS_fstatfs, directory_, &system) == 0 && system.f_blocks != 0;
  const uint64_t budget =
      limited ? std::min<uint64_t>(kLeftoverBytes, system.f_blocks * system.f_bsize / 4) : kLeftoverBytes;
  for (;;) {
    uint64_t bytes = uint64_t{newcomer.kibibytes} << 10;
    Leftover* oldest = nullptr;
    for (Leftover& entry : control_.live.leftovers) {
      if (entry.id == 0) continue;
      bytes += uint64_t{entry.kibibytes} << 10;
      if (oldest == nullptr || entry.found_at < oldest->found_at) oldest = &entry;
    }
    Leftover* vacant = find(0);
    if (oldest == nullptr || (vacant != nullptr && bytes <= budget)) {
      if (vacant != nullptr) *vacant = newcomer;
      return;
    }
    const bool newcomer_goes = newcomer.found_at < oldest->found_at;
    const Leftover victim = newcomer_goes ? newcomer : std::exchange(*oldest, {});
    const auto text = SegmentName{victim.id, victim.pid}.text();
    if (sys(SYS_unlinkat, directory_, text.c_str(), 0) == 0) control_.live.evicted.fetch_add(1);
    if (newcomer_goes) return;
  }
}

}  // namespace shmtrace::shm
