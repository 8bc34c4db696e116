// Calls that do not simply return. The argument picks a scenario; each exits with 0 if it ran as untraced.
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define TRACED extern "C" __attribute__((noinline, used))
// Keeps a call from becoming a tail call, or from being dropped.
#define AFTER() asm volatile("" ::: "memory")

static volatile int cleanups;
static volatile long ticks;
static jmp_buf target;
static ucontext_t contexts[3];

TRACED void t_leaf() { AFTER(); }
TRACED void t_clean() { cleanups = cleanups + 1; }
struct Guard {
  __attribute__((always_inline)) ~Guard() { t_clean(); }
};

TRACED void t_throw() { throw 7; }
TRACED void t_pass() {
  const Guard guard;
  t_throw();
}
TRACED int t_catch() {
  try {
    t_pass();
  } catch (int thrown) {
    t_leaf();
    return thrown == 7 && cleanups == 1 ? 0 : 1;
  }
  return 1;
}

TRACED void t_jump() { longjmp(target, 1); }
TRACED void t_deep() {
  t_jump();
  AFTER();
}
TRACED int t_land() {
  if (setjmp(target) == 0) t_deep();
  t_leaf();
  AFTER();
  return 0;
}

TRACED int t_odd(int n);
TRACED int t_even(int n) { return n == 0 ? 0 : t_odd(n - 1); }
TRACED int t_odd(int n) { return n == 0 ? 1 : t_even(n - 1); }

TRACED void t_wait() {
  pthread_cancel(pthread_self());
  pause();
  AFTER();
}
TRACED void* t_thread(void*) {
  const Guard guard;
  t_wait();
  return nullptr;
}

TRACED void t_yield(int fiber) {
  swapcontext(&contexts[fiber], &contexts[0]);
  cleanups = cleanups + 1;
}
TRACED void t_fiber(int fiber) {
  for (;;) t_yield(fiber);
}
static void* resume_fibers(void*) {
  for (int turn = 0; turn < 10; ++turn) swapcontext(&contexts[0], &contexts[1 + turn % 2]);
  return nullptr;
}

TRACED void t_look() {
  void* frames[32];
  for (int count = backtrace(frames, 32), at = 0; at < count; ++at) {
    Dl_info place;
    if (dladdr(frames[at], &place) != 0 && place.dli_sname != nullptr) puts(place.dli_sname);
  }
}
TRACED void t_stop() {
  raise(SIGTRAP);
  AFTER();
}
TRACED void t_allocate() {
  void* block = malloc(12345);
  asm volatile("" : : "r"(block) : "memory");
}
TRACED void t_inner(void (*work)()) {
  work();
  AFTER();
}
TRACED void t_outer(void (*work)()) {
  t_inner(work);
  AFTER();
}

TRACED void t_handler(int) {
  t_leaf();
  ticks = ticks + 1;
}
// Each signal unwinds from wherever it has found the thread, which is mostly in a pad, a thunk or a stub.
static void unwind_here(int signal) {
  void* frames[32];
  backtrace(frames, 32);
  t_handler(signal);
}

TRACED int t_fork(const char* self) {
  const pid_t child = fork();
  if (child == 0) {
    t_leaf();
    execl(self, self, "leaf", nullptr);
  }
  int status = 1;
  waitpid(child, &status, 0);
  return status;
}

static int run_thread(void* (*work)(void*), void* expected) {
  pthread_t thread;
  void* result = nullptr;
  return pthread_create(&thread, nullptr, work, nullptr) != 0 || pthread_join(thread, &result) != 0 ||
         result != expected;
}

static int run_fibers() {
  for (int fiber = 1; fiber <= 2; ++fiber) {
    getcontext(&contexts[fiber]);
    contexts[fiber].uc_stack = {malloc(1 << 16), 0, 1 << 16};
    makecontext(&contexts[fiber], reinterpret_cast<void (*)()>(t_fiber), 1, fiber);
  }
  resume_fibers(nullptr);
  return run_thread(resume_fibers, nullptr) != 0 || cleanups != 18;
}

static int run_under_signals() {
  void* frame = nullptr;
  backtrace(&frame, 1);  // It loads the unwinder, which a handler must not.
  signal(SIGALRM, unwind_here);
  const itimerval often{{0, 100}, {0, 100}};
  setitimer(ITIMER_REAL, &often, nullptr);
  long calls = 0;
  for (; ticks < 500; ++calls) t_outer(t_leaf);
  signal(SIGALRM, SIG_IGN);
  printf("%ld %ld\n", calls, ticks);
  return 0;
}

static int load_plugin(const char* name, int times) {
  for (int turn = 0; turn < times; ++turn) {
    void* plugin = dlopen(name, RTLD_NOW);
    if (plugin == nullptr || reinterpret_cast<int (*)(int)>(dlsym(plugin, "t_plugin"))(turn) != turn + 1)
      return 1;
    dlclose(plugin);
  }
  int mappings = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  for (int c = 0; (c = getc(maps)) != EOF;) mappings += c == '\n';
  printf("%d\n", mappings);
  return 0;
}

TRACED void* t_open(const char* name) { return dlopen(name, RTLD_NOW); }

static void* (*volatile opener)(const char*, int) = dlopen;
TRACED void* t_open_by_pointer(const char* name) { return opener(name, RTLD_NOW); }

// After the exception it makes no other traced call, and ends without running any exit handler.
static int catch_and_leave() {
  try {
    t_throw();
  } catch (int) {
    _exit(0);
  }
  return 1;
}

TRACED __attribute__((no_instrument_function)) void t_plain() { AFTER(); }
TRACED void t_repeat() {
  for (int turn = 0; turn < 20000; ++turn) t_plain();
}

int main(int, char** argv) {
  const auto is = [&](const char* name) { return strcmp(argv[1], name) == 0; };
  if (is("throw")) return t_catch();
  if (is("jump")) return t_land();
  if (is("tail")) return t_even(atoi(argv[2]));
  if (is("cancel")) return run_thread(t_thread, PTHREAD_CANCELED) != 0 || cleanups != 1;
  if (is("fibers")) return run_fibers();
  if (is("signals")) return run_under_signals();
  if (is("fork")) return t_fork(argv[0]);
  if (is("plugin"))
    return run_thread([](void*) -> void* { return nullptr; }, nullptr) + load_plugin(argv[2], atoi(argv[3]));
  if (is("runpath")) return t_open(argv[2]) == nullptr;
  if (is("pointer")) return t_open_by_pointer(argv[2]) == nullptr;
  if (is("leave")) return catch_and_leave();
  if (is("repeat")) return t_repeat(), 0;
  if (is("wait")) return puts("up"), fflush(stdout), getchar(), load_plugin(argv[2], 1);
  if (is("raise")) return signal(SIGUSR1, t_handler), t_outer([] { raise(SIGUSR1); }), 0;
  t_outer(is("backtrace") ? t_look : is("stop") ? t_stop : is("allocate") ? t_allocate : t_leaf);
  return 0;
}
