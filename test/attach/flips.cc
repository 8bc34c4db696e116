// Runs thousands of small functions in threads and in a signal handler, and checks every result and every
// exception, while they are patched and restored. It ends with its standard input.
//
// A tool needs far longer to plan a patch than to flip it. So for each number that this program reads, it
// flips the sites that a tool has patched at least that many times more, with libshmtrace-attach.so's own
// code.
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <utility>
#include <vector>

#include "lib/attach/code_edits.h"
#include "lib/attach/loaded_modules.h"

namespace {

constexpr long kSteps = 4096;

[[gnu::noinline]] void throw_number(long number) { throw number; }

// The three forms give the functions different first instructions.
template <long kNumber>
[[gnu::noinline]] long step(long value) {
  if constexpr (kNumber % 3 == 1) {
    if (value == kNumber) throw_number(kNumber);
  } else if constexpr (kNumber % 3 == 2) {
    return step<kNumber - 1>(value) + value + 1;
  }
  return value * (kNumber + 3) + kNumber;
}

template <long... kNumbers>
constexpr auto table_of(std::integer_sequence<long, kNumbers...> /*numbers*/) {
  return std::array<long (*)(long), kSteps>{step<kNumbers>...};
}
constexpr auto kTable = table_of(std::make_integer_sequence<long, kSteps>());

std::atomic<bool> ending;
std::atomic<long> throws;
std::atomic<long> signals;

void check(long number, long value) {
  if (kTable[number](value) != value * (number + 3) + number) abort();
}

void work() {
  for (long round = 0; !ending; ++round) {
    for (long number = 0; number < kSteps; ++number) {
      check(number, -round);
      if (number % 192 != round % 64 * 3 + 2) continue;
      try {
        kTable[number](number - 1);
        abort();
      } catch (const long thrown) {
        if (thrown != number - 1) abort();
        ++throws;
      }
    }
  }
}

using shmtrace::shm::ModulePlan;
using shmtrace::shm::PatchSite;

// A site for each function, with its bytes as they are now.
std::vector<PatchSite> all_sites(uintptr_t base) {
  std::vector<PatchSite> sites;
  for (const auto function : kTable) {
    PatchSite& site = sites.emplace_back();
    site.address = reinterpret_cast<uintptr_t>(function) - base;
    site.outcome = shmtrace::shm::PatchOutcome::kDone;
    memcpy(site.bytes, reinterpret_cast<const void*>(function), shmtrace::shm::kJumpSize);
  }
  std::ranges::sort(sites, {}, &PatchSite::address);
  return sites;
}

// Returns the number of flips. It leaves the sites patched, as it found them.
long flip_again(uintptr_t base, std::vector<PatchSite> sites, long least) {
  namespace lib = shmtrace::lib;
  const auto byte_of = [&](const PatchSite& site) {
    return reinterpret_cast<volatile uint8_t*>(base + site.address);
  };
  const auto is_original = [&](const PatchSite& site) { return *byte_of(site) == site.bytes[0]; };
  std::erase_if(sites, is_original);
  for (lib::PageOpener code(PROT_READ | PROT_EXEC); const PatchSite& site : sites) {
    if (!code.open(base + site.address)) abort();
    *byte_of(site) = site.bytes[0];
  }
  std::vector<char> memory(sizeof(ModulePlan) + sites.size() * sizeof(PatchSite));
  auto& plan = *reinterpret_cast<ModulePlan*>(memory.data());
  plan.base = base;
  plan.site_count = static_cast<uint32_t>(sites.size());
  std::ranges::copy(sites, plan.sites().begin());
  for (long count = 0;;) {
    lib::flip_sites(plan);
    count += static_cast<long>(sites.size()) - std::ranges::count_if(sites, is_original);
    if (count == 0 || count >= least) return count;
    std::this_thread::yield();
    lib::restore_sites();
    count += std::ranges::count_if(sites, is_original);
  }
}

}  // namespace

int main() {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  const uintptr_t base = shmtrace::lib::list_modules().all[0].base;
  const std::vector<PatchSite> sites = all_sites(base);
  signal(SIGPROF, [](int) {
    const long first = ++signals;
    for (long number = first % 16; number < kSteps; number += 16) check(number, -first);
  });
  const itimerval often{{0, 500}, {0, 500}};
  setitimer(ITIMER_PROF, &often, nullptr);
  std::thread first(work);
  std::thread second(work);
  setvbuf(stdout, nullptr, _IOLBF, 0);
  puts("ready");
  for (char line[32]; fgets(line, sizeof line, stdin) != nullptr;)
    printf("%ld\n", flip_again(base, sites, atol(line)));
  ending = true;
  first.join();
  second.join();
  printf("%ld throws and %ld signals\n", throws.load(), signals.load());
  return throws == 0 || signals == 0 ? 1 : 0;
}
