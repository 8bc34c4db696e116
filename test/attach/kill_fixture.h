// Kills `record --attach` at its kill points, and checks the program and `clean` afterwards.
#pragma once

#include <set>
#include <string>

#include "test/attach/attach_fixture.h"

namespace shmtrace::test {

class KilledTool : public AttachTest {
 protected:
  /// Kills the tool at each of its first `most_visits` visits to each point. Returns the number of kills.
  int kill_at_every_step(const std::string& activity, int most_visits) {
    // The tool finds its libraries beside its own folder.
    run_ok({"install", "-D", program("killable_shmtrace"), scratch("bin/shmtrace")});
    run_ok({"ln", "-sfn", installed("lib"), scratch("lib")});
    int kills = 0;
    for (const std::string& point : kill_points()) {
      for (int visit = 1; visit <= most_visits; ++visit, ++kills) {
        const std::string step = point + ":" + std::to_string(visit);
        SCOPED_TRACE(activity + " at " + step);
        if (survives_kill(activity, step)) continue;
        EXPECT_GT(visit, 1) << "the point was never reached";
        break;
      }
    }
    return kills;
  }

 private:
  // From the sources, so that a new point is tested.
  static std::set<std::string> kill_points() {
    const std::string folder = runfile("ctl/attach/injector.cc");
    const Args found = split_lines(
        run_ok({"grep", "-RhoP", R"(KILL_POINT\("\K[^"]+)", folder.substr(0, folder.rfind('/'))}).out);
    return {found.begin(), found.end()};
  }

  // False if the tool finished without coming to the step.
  bool survives_kill(const std::string& activity, const std::string& step) {
    Process busy = launch_busy(activity);
    const Snapshot before(busy.pid(), "plugin.so");
    const Args options = {"--malloc", "--locks", "--patch", "think", "--duration", "2ms"};
    const Result tool = run(concat({scratch("bin/shmtrace")}, record_arguments(busy.pid(), options)),
                            {.env = {"SHMTRACE_KILL_AT=" + step}});
    EXPECT_TRUE(tool.signal == SIGKILL || tool.status == 0) << tool;
    EXPECT_FALSE(contains(shmtrace_ok({"clean"}).err, "keeps its changes"));
    try {
      EXPECT_EQ(before.changes_in(busy.pid()) + journals(), 0U);
    } catch (const std::runtime_error& error) {
      ADD_FAILURE() << error.what();
    }
    const Result again = visit(busy.pid(), {"--locks"});
    EXPECT_EQ(again.status, 0) << again;
    expect_clean_end(busy);
    return tool.signal == SIGKILL;
  }
};

}  // namespace shmtrace::test
