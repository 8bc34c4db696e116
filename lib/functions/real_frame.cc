// Looks up and caches the unwind rule for each hook's call site.
#include "lib/functions/real_frame.h"

#include <dlfcn.h>

#include <bit>

#include "lib/core/preload_support.h"
#include "lib/core/process.h"
#include "lib/unwind/frame_rules.h"
#include "shm/text.h"

// Before glibc 2.35 there is none, and no function seems to have an unwind table.
#pragma weak _dl_find_object

namespace shmtrace::lib {
namespace {

// What the unwind table says at one hook site. It is one word, so threads can share a cache with no lock.
struct SiteRule {
  uint32_t key;  // The low bits of the hook site, plus a number that changes when a module is unloaded.
  int32_t offset_in_words : 29;
  uint32_t base : 2;  // A FrameRule::Base.
  uint32_t is_own : 1;
};

constexpr unsigned kSiteIndexBits = 12;
SHMTRACE_LARGE constinit std::atomic<uint64_t> site_rules[1U << kSiteIndexBits] = {};

[[gnu::noinline]] SiteRule read_site_rule(const Call& call, uint32_t key) {
  SiteRule site{key, 0, 0, 0};
  dl_find_object module{};
  if (_dl_find_object == nullptr ||
      _dl_find_object(reinterpret_cast<void*>(call.hook_site - 1), &module) != 0)
    return site;
  const FrameRule rule = find_frame_rule(module.dlfo_eh_frame, call.hook_site - 1);
  site.offset_in_words = static_cast<int32_t>(rule.offset / 8);
  if (site.offset_in_words * int64_t{8} == rule.offset) site.base = static_cast<uint32_t>(rule.base);
  site.is_own = rule.function == call.function;
  return site;
}

// Relaxed, since each word is complete in itself.
SiteRule site_rule_of(const Call& call) {
  const uint64_t key = call.hook_site + shmtrace_preload_unloads * shm::kHashMultiplier;
  std::atomic<uint64_t>& cached = site_rules[shm::hash_index(key, kSiteIndexBits)];
  auto site = std::bit_cast<SiteRule>(cached.load(std::memory_order_relaxed));
  if (site.key != static_cast<uint32_t>(key)) [[unlikely]] {
    site = read_site_rule(call, static_cast<uint32_t>(key));
    cached.store(std::bit_cast<uint64_t>(site), std::memory_order_relaxed);
  }
  return site;
}

// The frame pointer register as it was when the hook was called. The runtime is built with frame pointers, so
// this is the first one in their chain that is not in one of the runtime's own frames.
[[gnu::noinline, gnu::no_sanitize_address]] uint64_t programs_frame_pointer(const Call& call) {
  auto pointer = reinterpret_cast<uint64_t>(__builtin_frame_address(0));
  for (uint64_t below = 0; below < pointer && pointer < call.stack;)
    below = std::exchange(pointer, *reinterpret_cast<const uint64_t*>(pointer));
  return pointer;
}

}  // namespace

[[gnu::no_sanitize_address]] RealFrame real_frame_of(const Call& call) {
  using Base = FrameRule::Base;
  const SiteRule site = site_rule_of(call);
  const auto base = Base(site.base);
  if (base == Base::kNone) return {};
  uint64_t end = (base == Base::kStackPointer ? call.stack : programs_frame_pointer(call)) +
                 site.offset_in_words * int64_t{8};
  if (base == Base::kAtFramePointer && end >= call.stack) end = *reinterpret_cast<const uint64_t*>(end);
  if (end <= call.stack) return {};
  return {end, site.is_own != 0};
}

}  // namespace shmtrace::lib
