// The source behind --malloc: allocations and their call stacks, through libshmtrace-malloc.so.
#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "base/log.h"
#include "collector/sources/program_file.h"
#include "collector/sources/source.h"
#include "shm/event_names.h"
#include "shm/view/catalogue.h"
#include "trace/symbols/elf_file.h"

namespace shmtrace::collector {
namespace {

constexpr MarkerGroup kMallocMarkers{.prefix = shm::names::kMallocGroup,
                                     .pattern = shm::names::kMallocGlob,
                                     .option = "--malloc",
                                     .library = "libshmtrace-malloc.so",
                                     .interposes = "allocations"};

/// Whether a process has the preload, but that or its libshmtrace cannot sample.
bool is_too_old_to_sample(const shm::SegmentFile& file) {
  const std::vector<shm::Marker> markers = shm::Catalogue(file.segment()).markers();
  const auto has = [&](const char* name) {
    return std::ranges::find(markers, name, &shm::Marker::name) != markers.end();
  };
  // Every runtime that has any capability can tell the preload the interval.
  return has(shm::names::kMalloc) && (!has(shm::names::kSample) || file.header().capabilities == 0);
}

std::string explain_no_sampling(int32_t pid) {
  return fmt::format(
      "process {} has shmtrace's older libraries, which cannot sample allocations; start it with today's, or "
      "leave out --sample-bytes",
      pid);
}

class MallocSource final : public Source {
 public:
  void define(base::Command& command) override {
    command.flag(kMallocMarkers.option, wanted_, "Record allocations and their call stacks.");
    command.size_option(
        "--sample-bytes", "SIZE", sample_bytes_,
        "With --malloc: record about one allocation for each SIZE bytes, such as 512K. Reports "
        "then give estimates.",
        {1 << 10, 1 << 30});
  }
  void check_options() const override {
    if (sample_bytes_ != 0 && !wanted_) throw std::invalid_argument("--sample-bytes needs --malloc");
  }
  bool wanted() const override { return wanted_; }
  const MarkerGroup* markers() const override { return &kMallocMarkers; }

  void plan(const Target& target, Plan& plan) override {
    using namespace shm::names;
    plan.sample_bytes = static_cast<uint32_t>(sample_bytes_);
    if (sample_bytes_ == 0) {
      plan.excluded.emplace_back(kSampleGlob);
    } else {
      plan.excluded.insert(plan.excluded.end(),
                           {kMalloc, kCalloc, kAligned, kNew, kReallocStart, kRealloc, kFree});
    }
    // A program that takes no preload at all gets a warning of its own.
    if (!why_foreign(target.program).empty() || !why_no_preload(target.program).empty()) return;
    const auto elf = trace::ElfFile::open(target.program);
    if (elf == nullptr || !elf->defines("malloc")) return;
    plan.obstacles.push_back(fmt::format(
        "{} has a malloc of its own, which no preload can stand in front of; link its allocator as a "
        "shared library",
        target.program));
  }

  void check_process(const shm::SegmentFile& file) const override {
    if (sample_bytes_ != 0 && is_too_old_to_sample(file))
      throw std::runtime_error(explain_no_sampling(file.visible_pid()));
  }
  void observe(const Target& /*target*/, const shm::SegmentFile& file) override {
    if (sample_bytes_ != 0 && !unsampled_pid_ && is_too_old_to_sample(file))
      unsampled_pid_ = file.visible_pid();
  }
  void review(const Target& /*target*/, bool /*cause_is_known*/) const override {
    if (unsampled_pid_) base::log_warning(explain_no_sampling(*unsampled_pid_));
  }

  const char* report_option() const override { return kMallocMarkers.option; }

 private:
  bool wanted_ = false;
  uint64_t sample_bytes_ = 0;
  std::optional<int32_t> unsampled_pid_;  ///< The first process that could not sample.
};

}  // namespace

std::unique_ptr<Source> malloc_source() { return std::make_unique<MallocSource>(); }

}  // namespace shmtrace::collector
