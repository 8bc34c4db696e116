// Opens and backs the ranges of a segment.
#include "shm/backing.h"

#include <sys/mman.h>

namespace shmtrace::shm {
namespace {

// Every process may have a short history, even if others have filled the directory with theirs.
constexpr uint64_t kEssentialBytes = uint64_t{256} << 10;

void raise_to(std::atomic<uint64_t>& word, uint64_t value) {
  for (uint64_t seen = word.load(); seen < value && !word.compare_exchange_weak(seen, value);) continue;
}

}  // namespace

void Backing::lay_out(const Layout& layout) {
  const uint64_t bounds[] = {0,           layout.threads, layout.words, layout.headers, layout.states,
                             layout.data, layout.size};
  for (size_t part = 0; part < kPartCount; ++part) {
    windows_[part].begin = windows_[part].used_end = bounds[part];
    windows_[part].limit = windows_[part].mapped_end = bounds[part + 1];
  }
}

void Backing::restart(FreeSpace& space, uint64_t backed) {
  space_ = &space;
  calls_ = abandoned_calls_ = 0;
  for (Window& window : windows_) {
    window.opened_end = window.used_end = window.prepared_end = window.begin;
    window.mapped_end = window.limit;
  }
  windows_[0].opened_end = windows_[0].used_end = backed;
}

bool Backing::back(uint64_t offset, uint64_t size, Need need) {
  Window* window = &windows_.back();
  while (offset < window->begin) --window;
  if (offset + size <= std::min(window->prepared_end.load(), window->limit.load())) return true;
  ++calls_;
  const bool backed = open_and_populate(*window, offset, size, need);
  --calls_;
  return backed;
}

bool Backing::open_and_populate(Window& window, uint64_t offset, uint64_t size, Need need) {
  const uint64_t page = page_size();
  const uint64_t begin = offset / page * page;
  const uint64_t end = round_up(offset + size, page);
  const uint64_t limit = window.limit.load();
  if (end - window.begin <= kEssentialBytes) need = Need::kEssential;
  if (end > limit || !space_->take(end - round_up(offset, page), need)) return false;
  if (end > window.opened_end.load()) {
    const uint64_t opened = std::min(limit, round_up(end + (end - window.begin) / 2, page));
    if (sys(SYS_mprotect, base_ + window.begin, opened - window.begin, PROT_READ | PROT_WRITE) != 0)
      return false;
    raise_to(window.opened_end, opened);
  }
  raise_to(window.used_end, end);
  return sys(SYS_madvise, base_ + begin, end - begin, MADV_POPULATE_WRITE) == 0;
}

bool Backing::back_element(Part part, uint32_t index, uint64_t element_size) {
  const uint64_t offset = at(part).begin + index * element_size;
  return offset % page_size() != 0 || (offset < at(part).limit.load() && back(offset, element_size));
}

uint64_t Backing::prepare(Part part, uint64_t size) {
  constexpr uint64_t kStep = uint64_t{256} << 10;
  Window& window = at(part);
  const uint64_t end = std::min(window.begin + round_up(size, page_size()), window.limit.load());
  for (uint64_t done = window.prepared_end.load(); done < end;) {
    const uint64_t step = std::min(kStep, end - done);
    if (!back(done, step, Need::kAskedFor)) break;
    window.prepared_end = done += step;
  }
  return window.prepared_end.load() - window.begin;
}

void Backing::narrow(Part part, uint64_t size) {
  Window& window = at(part);
  const bool keeps_used = part == Part::kCatalogue || part == Part::kThreads || part == Part::kStates;
  const uint64_t wanted = window.begin + round_up(size, page_size());
  const uint64_t old_limit = window.limit.load();
  window.limit = std::min(old_limit, keeps_used ? std::max(wanted, window.used_end.load()) : wanted);
  // A call that a signal handler jumped out of never ends. Those are counted after the first wait.
  const uint64_t deadline = monotonic_ns() + kSecond;
  while (calls_.load() > abandoned_calls_ && monotonic_ns() < deadline)
    futex_wait(calls_, calls_.load(), kMillisecond);
  if (monotonic_ns() >= deadline) abandoned_calls_ = calls_.load();
  if (keeps_used) raise_to(window.limit, window.used_end.load());
}

Range Backing::give_up_tail(Part part, uint64_t in_use) {
  Window& window = at(part);
  const uint64_t kept =
      std::clamp(window.begin + round_up(in_use, page_size()), window.limit.load(), window.mapped_end);
  return {kept, std::exchange(window.mapped_end, kept)};
}

}  // namespace shmtrace::shm
