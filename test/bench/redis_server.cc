// Starts redis, loads it with redis-benchmark, and adds up the CPU time of its process tree.

#include "test/bench/redis_server.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <utility>

namespace shmtrace::test {
namespace {

namespace fs = std::filesystem;

double tree_cpu_ms(pid_t pid) {
  clockid_t clock = 0;
  if (clock_getcpuclockid(pid, &clock) != 0) throw std::runtime_error("redis or its tracer has ended");
  double sum = now_ms(clock);
  for (const auto& thread : fs::directory_iterator("/proc/" + std::to_string(pid) + "/task")) {
    std::ifstream children(thread.path() / "children");
    for (pid_t child = 0; children >> child;) sum += tree_cpu_ms(child);
  }
  return sum;
}

}  // namespace

OneCpu::OneCpu() {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  if (sched_getaffinity(0, sizeof before_, &before_) != 0 || sched_setaffinity(0, sizeof one, &one) != 0)
    throw std::runtime_error("cannot choose a CPU");
}

OneCpu::~OneCpu() { sched_setaffinity(0, sizeof before_, &before_); }

Redis::Redis(const Command& tracer) : child_(command(tracer)) {
  wait_for("redis to listen", [&] { return access(socket().c_str(), F_OK) == 0; });
}

// Not every tracer passes a signal on to its program.
Redis::~Redis() {
  try {
    stop();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bench: %s\n", error.what());
  }
}

Command Redis::command(const Command& tracer) const {
  // Debian's redis-tools has the server under this name, and unlike redis-server it starts no service.
  const std::string program = home_.path() + "/redis-server";
  fs::copy_file("/usr/bin/redis-check-rdb", program);
  return {Words{"sh", "-c", R"(exec "$@" >/dev/null 2>&1)", "sh"} + tracer.words +
              Words{program, "--port", "0", "--unixsocket", socket(), "--save", "", "--dir", home_.path()},
          tracer.environment};
}

double Redis::serve(int requests, int pipeline) {
  const double before = tree_cpu_ms(child_.pid());
  run({{"redis-benchmark", "-s", socket(), "-q", "-t", "set,get,lpush,lpop", "-r", "100000", "-d", "512",
        "-n", std::to_string(requests / 4), "-P", std::to_string(pipeline)}});
  return (tree_cpu_ms(child_.pid()) - before) * 1e6 / requests;
}

void Redis::stop() {
  if (!std::exchange(is_running_, false)) return;
  run({{"redis-cli", "-s", socket(), "shutdown"}});
  child_.finish();
}

}  // namespace shmtrace::test
