// Resumes a C++20 coroutine from main, with calls on both sides.
#include <coroutine>

#include "traced.h"

struct Task {
  // NOLINTBEGIN(readability-convert-member-functions-to-static,readability-identifier-naming)
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  // NOLINTEND(readability-convert-member-functions-to-static,readability-identifier-naming)
  std::coroutine_handle<promise_type> handle;
};

TRACED void inside() { KEEP(0); }
TRACED void between() { KEEP(0); }

static Task job(int steps) {
  for (int i = 0; i < steps; ++i) {
    inside();
    co_await std::suspend_always{};
  }
}

int main() {
  const Task task = job(3);
  while (!task.handle.done()) {
    task.handle.resume();
    between();
  }
  task.handle.destroy();
}
