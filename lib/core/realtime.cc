// Reads SHMTRACE_REALTIME, and touches every page that an event can need.
#include "lib/core/realtime.h"

#include <link.h>
#include <sys/mman.h>

#include <algorithm>

#include "lib/core/mapping.h"
#include "lib/core/process.h"

// The linker's name for the ELF header of the module that the runtime is in.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

namespace shmtrace::lib {

// What the runtime's own memcpy and memset call; see lib/unwatched_copy.cc.
void* libc_memcpy(void* to, const void* from, size_t size, size_t room) asm("__memcpy_chk");
void* libc_memset(void* to, int byte, size_t size, size_t room) asm("__memset_chk");

namespace {

constexpr uint64_t kLeastSize = uint64_t{64} << 10;
// For a value that is not a size. Whoever set it wants real time, and the tools tell them of the mistake.
constexpr uint64_t kFallbackSize = uint64_t{16} << 20;

constinit uint64_t asked = 0;
constinit bool is_not_a_size = false;

// As the tools read sizes: 4096, 64k, 16MB or 1.5GiB, all in powers of two. 0 if it is not one.
uint64_t parse_size(std::string_view text) {
  constexpr size_t kMostDigits = 10;
  const std::string_view number(text.data(), std::min(text.find_first_not_of("0123456789."), text.size()));
  text.remove_prefix(number.size());
  std::string_view fraction = number;
  const std::string_view whole = shm::take_until(fraction, '.');
  if (number.size() > kMostDigits || fraction.find('.') != std::string_view::npos) return 0;

  const auto take_letter = [&](char lower) {
    const bool found = !text.empty() && (text[0] | ' ') == lower;
    if (found) text.remove_prefix(1);
    return found;
  };
  const unsigned shift = take_letter('k') ? 10 : take_letter('m') ? 20 : take_letter('g') ? 30 : 0;
  if (shift != 0) take_letter('i');
  take_letter('b');
  uint64_t part = shm::leading_number(fraction) << shift;
  for (size_t digit = 0; digit < fraction.size(); ++digit) part /= 10;
  return text.empty() ? (shm::leading_number(whole) << shift) + part : 0;
}

void bring_in(const void* start, size_t size, int advice) {
  const size_t lead = reinterpret_cast<uintptr_t>(start) % shm::page_size();
  shm::sys(SYS_madvise, static_cast<const char*>(start) - lead, size + lead, advice);
}

void bring_in_code() {
  const auto* image = reinterpret_cast<const char*>(&__ehdr_start);
  const auto* headers = reinterpret_cast<const ElfW(Phdr)*>(image + __ehdr_start.e_phoff);
  const char* base = nullptr;
  for (const ElfW(Phdr) & header : std::span(headers, __ehdr_start.e_phnum)) {
    if (header.p_type != PT_LOAD) continue;
    if (base == nullptr) base = image - header.p_vaddr;
    bring_in(base + header.p_vaddr, header.p_filesz, MADV_POPULATE_READ);
  }
  // The functions of libc that events call.
  for (const auto* function :
       {reinterpret_cast<const char*>(&libc_memcpy), reinterpret_cast<const char*>(&libc_memset),
        reinterpret_cast<const char*>(&memcmp), reinterpret_cast<const char*>(&strnlen)}) {
    bring_in(function, shm::page_size(), MADV_POPULATE_READ);
  }
}

}  // namespace

void declare_realtime(bool forked) {
  const std::string_view value = forked ? "" : shm::environment_variable("SHMTRACE_REALTIME");
  if (!value.empty() && value != "0") {
    asked = parse_size(value);
    is_not_a_size = asked < kLeastSize;
    if (is_not_a_size) asked = kFallbackSize;
    process.pool.make_realtime();
  }
  shm::RuntimeReport& report = process.segment.header().report;
  report.realtime_asked.store(asked);
  report.realtime_is_not_a_size.store(is_not_a_size ? 1 : 0);
}

void prepare_realtime() {
  if (!process.pool.is_realtime() || fork_local().realtime_is_prepared.load()) return;
  const Locked locked(fork_local().attach_lock);
  if (fork_local().realtime_is_prepared.load()) return;
  process.pool.prepare(asked);
  unmap_beyond_windows();
  bring_in_code();
  bring_in(&process, sizeof process, MADV_POPULATE_WRITE);
  bring_in(process.control->selectors, shm::kNarrowView.selectors * sizeof(shm::Selector),
           MADV_POPULATE_READ);
  // Its events will not wake a collector, so each is told now to start polling.
  for (const shm::RingHeader& ring : process.segment.header().rings) {
    const uint64_t session = ring.session.load();
    if (session != 0 && control_view().has_session(session))
      process.control->live_of(session).ring_doorbell(true);
  }
  fork_local().realtime_is_prepared.store(true);
}

}  // namespace shmtrace::lib
