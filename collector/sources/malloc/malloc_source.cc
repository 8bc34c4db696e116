// The source behind --malloc: allocations and their call stacks, through libshmtrace-malloc.so.
#include <fmt/core.h>

#include "collector/sources/program_file.h"
#include "collector/sources/source.h"
#include "shm/event_names.h"
#include "trace/symbols/elf_file.h"

namespace shmtrace::collector {
namespace {

constexpr MarkerGroup kMallocMarkers{.prefix = shm::names::kMallocGroup,
                                     .pattern = shm::names::kMallocGlob,
                                     .option = "--malloc",
                                     .library = "libshmtrace-malloc.so",
                                     .interposes = "allocations"};

class MallocSource final : public Source {
 public:
  void define(base::Command& command) override {
    command.flag(kMallocMarkers.option, wanted_, "Record allocations and their call stacks.");
  }
  bool wanted() const override { return wanted_; }
  const MarkerGroup* markers() const override { return &kMallocMarkers; }

  void plan(const Target& target, Plan& plan) override {
    // A program that takes no preload at all gets a warning of its own.
    if (!why_foreign(target.program).empty() || !why_no_preload(target.program).empty()) return;
    const auto elf = trace::ElfFile::open(target.program);
    if (elf == nullptr || !elf->defines("malloc")) return;
    plan.obstacles.push_back(fmt::format(
        "{} has a malloc of its own, which no preload can stand in front of; link its allocator as a "
        "shared library",
        target.program));
  }

  const char* report_option() const override { return kMallocMarkers.option; }

 private:
  bool wanted_ = false;
};

}  // namespace

std::unique_ptr<Source> malloc_source() { return std::make_unique<MallocSource>(); }

}  // namespace shmtrace::collector
