// Spans that overlap and change threads. For each it prints its name, its id, and the nanoseconds that it
// measured just inside and just outside it.
#include <shmtrace/shmtrace.h>

#include <chrono>
#include <coroutine>
#include <cstdio>
#include <thread>
#include <vector>

namespace {

long long now() { return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1); }
void spend(int us) { std::this_thread::sleep_for(std::chrono::microseconds(us)); }

struct Task {
  // NOLINTNEXTLINE(readability-identifier-naming): the language names it.
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
};

Task request(int id) {
  const long long outer = now();
  long long inner = 0;
  {
    SHMTRACE_SCOPE("co:request", id);
    inner = now();
    co_await std::suspend_always{};
    inner = now() - inner;
  }
  std::printf("co:request %d %lld %lld\n", id, inner, now() - outer);
}

// More are open than a thread's slot remembers. They end in a scattered order, every third on another thread.
void run_coroutines() {
  constexpr int kCount = 151;
  std::vector<Task> tasks;
  for (int id = 0; id < kCount; ++id) {
    SHMTRACE_SCOPE("co:accept");
    tasks.push_back(request(id));
    spend(100);
  }
  for (int step = 0; step < kCount; ++step) {
    const std::coroutine_handle<> handle = tasks[step * 37 % kCount].handle;
    step % 3 == 0 ? std::thread(handle).join() : handle.resume();
  }
  // Two with nothing around them, of which the earlier ends first.
  const Task first = request(kCount);
  spend(2000);
  const Task second = request(kCount + 1);
  first.handle.resume();
  spend(4000);
  second.handle.resume();
}

void run_async() {
  constexpr int kCount = 20;
  long long outer[kCount];
  long long inner[kCount];
  for (int job = 0; job < kCount; ++job) {
    outer[job] = now();
    SHMTRACE_ASYNC_BEGIN("job:run", job, SHMTRACE_FIELD(kind, job % 2 == 0 ? "even" : "odd"));
    inner[job] = now();
    spend(200);
  }
  for (int job = 0; job < kCount; ++job) {
    std::thread([&] {
      SHMTRACE_FLOW("job:queue", job);
      const long long within = now() - inner[job];
      SHMTRACE_ASYNC_END("job:run", static_cast<unsigned long>(job), SHMTRACE_FIELD(status, 200));
      std::printf("job:run %d %lld %lld\n", job, within, now() - outer[job]);
    }).join();
  }
}

}  // namespace

int main() {
  run_coroutines();
  run_async();
}
