// Fetches the tables of functions from the segment, and waits for them if need be.
#include "lib/functions/verdicts.h"

#include "lib/core/event_path.h"
#include "lib/modules/modules.h"

namespace shmtrace::lib {

SHMTRACE_LARGE constinit VerdictCache verdict_cache;

namespace {

using shm::FunctionTable;
using shm::Verdict;

// By ring: the newest table that this process has given itself access to. A fork child has other tables, at
// other places.
std::atomic<uint64_t>& opened(unsigned ring) { return fork_local().opened_table[ring]; }

// Null unless the range is in the segment and can be read.
const char* open_range(uint64_t offset, uint64_t size, bool is_open) {
  const shm::Layout& layout = process.segment.layout();
  if (offset < layout.data || offset > layout.size || size > layout.size - offset) return nullptr;
  return is_open || process.backing.back(offset, size) ? process.segment.base() + offset : nullptr;
}

std::span<const uint64_t> find_table(unsigned ring, uint32_t file) {
  const uint64_t newest = process.segment.header().functions[ring].newest_table.load();
  const uint64_t known = opened(ring).load();
  std::span<const uint64_t> found;
  // Tables are only ever placed at rising offsets.
  for (uint64_t offset = newest; offset != 0 && (found.empty() || offset > known);) {
    const auto* table =
        reinterpret_cast<const FunctionTable*>(open_range(offset, sizeof(FunctionTable), offset <= known));
    const uint64_t count = table != nullptr ? table->count : 0;
    if (table == nullptr ||
        open_range(offset, sizeof *table + count * sizeof(uint64_t), offset <= known) == nullptr)
      return found;
    // Acquire; pairs with the release in send_function_table(), which may have reused this table.
    if (__atomic_load_n(&table->file, __ATOMIC_ACQUIRE) == file)
      found = {reinterpret_cast<const uint64_t*>(table + 1), count};
    offset = table->older < offset ? table->older : 0;
  }
  if (newest > known) opened(ring).store(newest);
  return found;
}

std::span<const uint64_t> await_table(unsigned ring, uint64_t session, uint32_t file,
                                      shm::StallRecord& stall) {
  shm::SegmentHeader& header = process.segment.header();
  shm::FunctionRing& functions = header.functions[ring];
  shm::SessionLive& live = process.control->live_of(session);
  std::atomic<uint64_t>& given_up = fork_local().given_up_on_tables[ring];
  for (uint64_t deadline = 0;;) {
    const uint32_t sent = functions.tables_sent.load();
    if (const auto table = find_table(ring, file); !table.empty()) return table;
    // A table beyond the window cannot be read. The collector judges the calls instead.
    if (functions.newest_table.load() >= process.backing.window(shm::Part::kData).end) return {};
    uint32_t none = 0;
    if (functions.wanted_file.load() == 0 && functions.wanted_file.compare_exchange_strong(none, file))
      live.ring_doorbell(true);

    const bool waits = !process.pool.is_realtime() &&
                       header.rings[ring].settings.load().on_full == shm::OnFull::kWait &&
                       given_up.load() != session;
    if (!waits || live.abandoned.load() != 0 || header.rings[ring].session.load() != session) return {};
    const uint64_t now = shm::monotonic_ns();
    if (deadline == 0) deadline = now + shm::kHeartbeatTimeout;
    if (now >= deadline) given_up.store(session);
    if (stall.begin == 0) stall.begin = shm::read_ticks(process.clock);
    shm::futex_wait(functions.tables_sent, sent, 10 * shm::kMillisecond);
    stall.end = shm::read_ticks(process.clock);
  }
}

}  // namespace

Verdict look_up(Writer& writer, uint64_t function, unsigned ring, uint64_t session) {
  const ModulePlace module = find_module(function);
  if (module.file == 0 || !control_view().has_session(session)) return Verdict::kUnknown;
  shm::StallRecord stall{};
  const std::span<const uint64_t> table = await_table(ring, session, module.file, stall);
  if (stall.begin != 0 && process.segment.header().rings[ring].session.load() == session) {
    use_ring(writer, ring, session, kNoRoute,
             [&](shm::RingWriter& out, const shm::RingPlace& place) { out.write_stall(place, stall); });
  }
  const auto after = std::upper_bound(table.begin(), table.end(), (function - module.base) << 2 | 3);
  if (after == table.begin()) return Verdict::kUnknown;
  const auto verdict = Verdict(after[-1] & 3);
  verdict_cache.add(function, VerdictCache::key_of(session), verdict);
  return verdict;
}

}  // namespace shmtrace::lib
