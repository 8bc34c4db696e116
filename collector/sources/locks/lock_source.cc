// The source behind --locks: pthread locks and condition waits, through libshmtrace-locks.so.
#include "collector/sources/source.h"
#include "shm/event_names.h"

namespace shmtrace::collector {
namespace {

constexpr MarkerGroup kLockMarkers{.prefix = shm::names::kLockGroup,
                                   .pattern = shm::names::kLockGlob,
                                   .option = "--locks",
                                   .library = "libshmtrace-locks.so",
                                   .interposes = "locks"};

class LockSource final : public Source {
 public:
  void define(base::Command& command) override {
    command.flag(kLockMarkers.option, wanted_, "Record pthread locks and condition waits.");
  }
  bool wanted() const override { return wanted_; }
  const MarkerGroup* markers() const override { return &kLockMarkers; }
  const char* report_option() const override { return kLockMarkers.option; }

 private:
  bool wanted_ = false;
};

}  // namespace

std::unique_ptr<Source> lock_source() { return std::make_unique<LockSource>(); }

}  // namespace shmtrace::collector
