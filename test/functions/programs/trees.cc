// Ways to leave a function, one for each argument. It is not linked with shmtrace.
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "traced.h"

// gcc 14 takes the step of a loop over a volatile counter for a use of the assignment's value.
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wvolatile"
#endif

static jmp_buf target;
static sigjmp_buf signal_target;
static volatile int ticks;
static volatile int two = 2;

TRACED void leaf() { KEEP(0); }
TRACED void big_leaf() {
  char room[600];
  KEEP(room);
}
TRACED void huge_leaf() {
  char room[20000];
  KEEP(room);
}
TRACED void leave(bool by_throw) {
  if (by_throw) throw 1;
  longjmp(target, 1);
}
TRACED void middle(bool by_throw) { leave(by_throw); }

#define SURVIVE(call)              \
  try {                            \
    if (setjmp(target) == 0) call; \
  } catch (int) {                  \
  }

TRACED void catcher(bool by_throw) {
  SURVIVE(middle(by_throw))
  leaf();
  SURVIVE(middle(by_throw))
  big_leaf();
  for (volatile int i = 0; i < two; i = i + 1) SURVIVE(middle(by_throw))
}
TRACED void huge_catcher(bool by_throw) {
  SURVIVE(middle(by_throw))
  huge_leaf();
}
TRACED void descend(int n, bool by_throw) {
  if (n == 0) leave(by_throw);
  if (n != two) return descend(n - 1, by_throw);
  SURVIVE(descend(n - 1, by_throw))
}

TRACED void grows(int n) {
  leaf();
  KEEP(alloca(100 * n + 8));
  leaf();
  KEEP(alloca(5000 * n + 8));
  if (n > 0) grows(n - 1);
}
TRACED long many(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k) {
  leaf();
  const long sum = a == 0 ? b + c + d + e + f + g + h + i + j + k : many(a - 1, k, j, i, h, g, f, e, d, c, b);
  KEEP(sum);
  return sum;
}
TRACED int compare(const void* a, const void* b) {
  leaf();
  return *static_cast<const int*>(a) - *static_cast<const int*>(b);
}
TRACED void sorts() {
  int numbers[] = {2, 1};
  qsort(numbers, two, sizeof(int), compare);
  qsort(numbers, two, sizeof(int), compare);
  leaf();
}

extern "C" {
__attribute__((always_inline)) inline void inner() { leaf(); }
__attribute__((always_inline)) inline void outer() {
  inner();
  inner();
}
}
TRACED void host(int n) {
  for (int i = 0; i < two; ++i) outer();
  if (n > 0) host(n - 1);
  KEEP(0);
}

TRACED void quit() { pthread_exit(nullptr); }
TRACED void* thread_main(void*) {
  quit();
  return nullptr;
}

TRACED void on_tick(int) {
  leaf();
  ticks = ticks + 1;
}
TRACED void on_signal_jump(int) { siglongjmp(signal_target, 1); }
TRACED void interrupted() {
  raise(SIGUSR1);
  leaf();
}
TRACED void work() {
  for (int i = 0; i < 200; ++i) KEEP(i);
  big_leaf();
}
UNTRACED void handle(int number, void (*handler)(int), void* stack = nullptr) {
  const stack_t alternate{stack, 0, 1 << 16};
  if (stack != nullptr) sigaltstack(&alternate, nullptr);
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_ONSTACK;
  sigaction(number, &action, nullptr);
}
TRACED void jumps_from_handler() {
  if (sigsetjmp(signal_target, 1) == 0) interrupted();
  leaf();
  if (sigsetjmp(signal_target, 1) == 0) interrupted();
}
UNTRACED void tick_storm() {
  itimerval timer{{0, 100}, {0, 100}};
  setitimer(ITIMER_REAL, &timer, nullptr);
  long rounds = 0;
  for (; ticks < 100; ++rounds) work();
  timer = {};
  setitimer(ITIMER_REAL, &timer, nullptr);
  printf("%ld\n%d\n", rounds, ticks);
}

TRACED void forks() {
  if (fork() == 0) return big_leaf();
  wait(nullptr);
}

static ucontext_t scheduler, fiber;
TRACED void yields() { swapcontext(&fiber, &scheduler); }
TRACED void fiber_main() {
  for (;;) yields();
}
TRACED void resume() { swapcontext(&scheduler, &fiber); }
TRACED void runs_fibers() {
  constexpr size_t kSize = 1 << 16;
  for (int i = 0; i < 50; ++i) {
    void* stack = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    getcontext(&fiber);
    fiber.uc_stack = {stack, 0, kSize};
    makecontext(&fiber, fiber_main, 0);
    resume();
    resume();
    // Not unmapped, or the next stack would take its place.
    mprotect(stack, kSize, PROT_NONE);
    leaf();
  }
}

namespace shapes {
struct Box {
  __attribute__((noinline)) int area(int scale) const { return leaf(), scale; }
  __attribute__((noinline)) int area(const char*) const { return leaf(), 0; }
  __attribute__((noinline)) bool operator<(const Box&) const { return leaf(), true; }
  __attribute__((noinline)) void operator()() const { leaf(); }
};
template <class T>
__attribute__((noinline)) T* twice(T* value) {
  return leaf(), value;
}
[[gnu::abi_tag("v2"), gnu::noinline]] void tagged() { leaf(); }
}  // namespace shapes

// A random tree, which prints each call as "DEPTH NAME". An argument after the seed forbids throws and jumps.
static unsigned seed;
static int budget = 1000;
static bool jumps;
UNTRACED unsigned pick(unsigned count) { return ((seed = seed * 1103515245 + 12345) >> 16) % count; }
struct Way {
  jmp_buf* jump;
  bool can_throw;
};
UNTRACED void (*any_node())(int, Way);
// With _FORTIFY_SOURCE, clang has an inline printf, which would be one more traced call.
#define NODE(name, size, grow)                                               \
  TRACED void name(int depth, Way out) {                                     \
    char room[size];                                                         \
    KEEP(room);                                                              \
    __builtin_printf("%d " #name "\n", depth);                               \
    for (int calls = pick(5); depth < 9 && calls-- > 0 && --budget > 0;) {   \
      if (grow) KEEP(alloca(16 + pick(300)));                                \
      any_node()(depth + 1, out);                                            \
    }                                                                        \
    if (jumps && pick(8) == 0 && out.can_throw) throw 1;                     \
    if (jumps && pick(8) == 0 && out.jump != nullptr) longjmp(*out.jump, 1); \
  }
NODE(small, 8, false)
NODE(medium, 200, false)
NODE(large, 3000, false)
NODE(growing, 8, true)
TRACED void catches(int depth, Way out) {
  __builtin_printf("%d catches\n", depth);
  for (int calls = 3; depth < 9 && calls-- > 0;) {
    try {
      any_node()(depth + 1, {out.jump, true});
    } catch (int) {
    }
  }
}
TRACED void lands(int depth, Way out) {
  __builtin_printf("%d lands\n", depth);
  jmp_buf here;
  for (volatile int calls = 3; depth < 9 && calls > 0; calls = calls - 1) {
    if (setjmp(here) == 0) any_node()(depth + 1, {&here, out.can_throw});
  }
}
UNTRACED void (*any_node())(int, Way) {
  static void (*const kNodes[])(int, Way) = {small, medium, large, growing, catches, lands};
  return kNodes[pick(6)];
}

int main(int argc, char** argv) {
#define IS(name) (strcmp(argv[1], name) == 0)
  const char* option = argc > 2 ? argv[2] : "";
  const bool by_throw = strcmp(option, "throw") == 0;
  // One lies above the frames that a handler interrupts, and one below.
  char high[1 << 16];
  static char low[1 << 16];
  char* alternate = strcmp(option, "high") == 0 ? high : strcmp(option, "low") == 0 ? low : nullptr;

  if (IS("catch")) catcher(by_throw);
  if (IS("huge")) huge_catcher(by_throw);
  if (IS("recursion")) descend(two + 1, by_throw);
  if (IS("alloca")) grows(two);
  if (IS("arguments"))
    KEEP(many(two, two, 3, 4, 5, 6, 7, 8, 9, 10, 11) + many(0, 1, two, 4, 5, 6, 7, 8, 9, 10, 11));
  if (IS("qsort")) sorts();
  if (IS("inline")) host(two - 1);
  if (IS("thread")) {
    pthread_t thread;
    pthread_create(&thread, nullptr, thread_main, nullptr);
    pthread_join(thread, nullptr);
  }
  if (IS("signal")) handle(SIGUSR1, on_tick, alternate), interrupted();
  if (IS("siglongjmp")) handle(SIGUSR1, on_signal_jump, alternate), jumps_from_handler();
  if (IS("storm")) handle(SIGALRM, on_tick, alternate), tick_storm();
  if (IS("fork")) forks();
  if (IS("fibers")) runs_fibers();
  if (IS("names")) {
    const shapes::Box box;
    int number = box.area(1) + box.area("") + (box < shapes::Box());
    box();
    shapes::twice(&number);
    shapes::tagged();
    for (int i = 0; strcmp(option, "flood") == 0 && i < 5000; ++i) shapes::twice(&number), box.area("");
  }
  if (IS("random")) {
    puts("0 main");
    for (seed = strtoul(option, nullptr, 10), jumps = argc == 3; budget > 0; --budget)
      catches(1, {nullptr, false});
    return 0;
  }
  if (IS("forest")) {  // As many trees as the option says, each from a seed of its own.
    puts("0 main");
    for (unsigned tree = strtoul(option, nullptr, 10); tree > 0; --tree) {
      for (seed = tree, jumps = true, budget = 1000; budget > 0; --budget) catches(1, {nullptr, false});
    }
    return 0;
  }
  leaf();
}
