// The tool is killed at each step of attaching and of undoing.
#include "test/attach/kill_fixture.h"

namespace shmtrace::test {
namespace {

TEST_F(KilledTool, LeavesEveryRegisterAsItWas) { kill_at_every_step("registers", 1); }

}  // namespace
}  // namespace shmtrace::test
