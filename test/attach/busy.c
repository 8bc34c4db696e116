// `busy ACTIVITY [PLUGIN]` repeats something that a careless attachment would upset, and checks each result.
// It exits with 0 after SIGTERM, and aborts with a message if anything was ever wrong.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "not so: %s (%s)\n", #condition, strerror(errno)), abort()))

static volatile sig_atomic_t ending;
static const char* plugin_path;

static void on_term(int signal) { ending = signal; }

// The nops make a live patch land below the program, where the randomly placed heap cannot be.
__attribute__((noinline, patchable_function_entry(5))) unsigned think(unsigned rounds) {
  volatile unsigned sum = 0;
  for (unsigned i = 0; i < rounds; ++i) sum += i;
  return sum;
}

static void allocate(void) {
  unsigned char* blocks[64];
  for (size_t i = 0; i < 64; ++i) {
    blocks[i] = malloc(1 + i * i / 2);
    *(volatile unsigned char*)blocks[i] = i;
  }
  for (size_t i = 0; i < 64; ++i) {
    unsigned char* moved = realloc(blocks[i], 1500);
    CHECK(*(volatile unsigned char*)moved == i);
    free(moved);
  }
}

static void load(void) {
  void* plugin = dlopen(plugin_path, RTLD_LAZY);
  CHECK(plugin != NULL && ((long (*)(void))dlsym(plugin, "plugin_leak"))() == 0);
  CHECK(dlsym(plugin, "missing") == NULL);
  think(1000);
  CHECK(dlerror() != NULL && dlclose(plugin) == 0);
}

static void fork_and_load(void) {
  const pid_t child = fork();
  if (child == 0) {
    CHECK(((struct r_debug*)dlsym(RTLD_DEFAULT, "_r_debug"))->r_state == RT_CONSISTENT);
    load();
    _exit(0);
  }
  int status = 1;
  while (waitpid(child, &status, 0) != child) CHECK(ending);
  CHECK(status == 0);
}

static volatile sig_atomic_t handled;
static void on_signal(int signal) {
  if (signal == SIGRTMIN) ++handled;
  think(2000);
}

// A timer's signals interrupt the allocator, and none of those that we send ourselves may be lost.
static void take_signals(void) {
  static const struct itimerval kOften = {{0, 100}, {0, 100}};
  if (handled == 0) setitimer(ITIMER_REAL, &kOften, NULL);
  const sig_atomic_t before = handled;
  raise(SIGRTMIN);
  CHECK(handled == before + 1);
  allocate();
}

#ifdef __x86_64__
// Holds values in the vector and x87 registers, the direction flag and the red zone, while it spins.
__attribute__((noinline, target("avx"))) static int keeps_registers(void) {
  static const long kPattern[4] = {1, -2, 3, -4};
  volatile long red_zone[8] = {11, 12, 13, 14, 15, 16, 17, 18};
  long vector[4] = {0};
  const char* next = (const char*)(kPattern + 1);  // `lodsb` moves it down if the flag is still set.
  long spins = 2000000;
  double number = 2.5;
  __asm__ volatile(
      "vmovdqu %[pattern], %%ymm1; fldl %[number]; std\n"
      "1: dec %[spins]; jnz 1b\n"
      "lodsb; cld\n"
      "fstpl %[number]; vmovdqu %%ymm1, %[vector]; vzeroupper"
      : [spins] "+c"(spins), [number] "+m"(number), [vector] "=m"(vector), "+S"(next)
      : [pattern] "m"(kPattern)
      : "rax", "xmm1", "cc");
  int same = number == 2.5 && next == (const char*)(kPattern + 1) - 1;
  for (int i = 0; i < 4; ++i) same &= vector[i] == kPattern[i];
  for (int i = 0; i < 8; ++i) same &= red_zone[i] == 11 + i;
  return same;
}
#endif

static void compute(void) {
  errno = EDOM;
#ifdef __x86_64__
  CHECK(!__builtin_cpu_supports("avx") || keeps_registers());
#endif
  CHECK(*(volatile int*)&errno == EDOM);
  sigset_t blocked;
  stack_t alternate;
  CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0 && sigismember(&blocked, SIGUSR2) &&
        !sigismember(&blocked, SIGUSR1));
  CHECK(sigaltstack(NULL, &alternate) == 0 && alternate.ss_size == 65536);
}

// Each of these waits until SIGTERM, which alone may interrupt it.
static void wait_in(const char* call) {
  struct timespec hour = {3600, 0};
  const struct timeval limit = {3600, 0};
  struct epoll_event event;
  sigset_t none;
  sem_t never;
  int ends[2];
  char byte;
  sigemptyset(&none);
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && sem_init(&never, 0, 0) == 0);
  CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0);
  const long result = strcmp(call, "epoll_wait") == 0     ? epoll_wait(epoll_create1(0), &event, 1, 3600000)
                      : strcmp(call, "nanosleep") == 0    ? nanosleep(&hour, NULL)
                      : strcmp(call, "poll") == 0         ? poll(NULL, 0, 3600000)
                      : strcmp(call, "read") == 0         ? read(ends[1], &byte, 1)
                      : strcmp(call, "recv") == 0         ? recv(ends[0], &byte, 1, 0)
                      : strcmp(call, "sem_wait") == 0     ? sem_wait(&never)
                      : strcmp(call, "sigsuspend") == 0   ? sigsuspend(&none)
                      : strcmp(call, "sigtimedwait") == 0 ? sigtimedwait(&none, NULL, &hour)
                                                          : 0;
  CHECK(result == -1 && errno == EINTR && ending);
}

static void* repeat(void* activity) {
  while (!ending) ((void (*)(void))activity)();
  return NULL;
}

static void run_threads(void (*first)(void), void (*second)(void)) {
  pthread_t other;
  CHECK(pthread_create(&other, NULL, repeat, (void*)first) == 0);
  repeat((void*)second);
  pthread_join(other, NULL);
}

static void write_forever(void) {
  static char bytes[1 << 20];
  int ends[2];
  CHECK(pipe(ends) == 0);
  CHECK(write(ends[1], bytes, sizeof bytes) == sizeof bytes || ending);
}

static int wait_in_loader(struct dl_phdr_info* module, size_t size, void* unused) {
  (void)module, (void)size, (void)unused;
  while (!ending) pause();
  return 1;
}

// Waits with only a few bytes of its stack left below it. The main thread's could still grow.
__attribute__((noinline)) static void wait_below(size_t depth) {
  volatile char* room = __builtin_alloca(depth);
  room[0] = 0;
  while (!ending) pause();
}

enum { kPage = 4096, kNeighbourSize = 4 * kPage, kStackSize = 32 * kPage };

static void* wait_near_guard(void* stack) {
  wait_below((char*)__builtin_frame_address(0) - (char*)stack - 1024);
  return NULL;
}

// The other thread is the first choice, but a signal frame would reach over its guard page.
static void wait_beside_full_stack(void) {
  char* neighbour = mmap(NULL, kNeighbourSize + kPage + kStackSize, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* stack = memset(neighbour, 1, kNeighbourSize) + kNeighbourSize + kPage;
  pthread_attr_t attributes;
  pthread_t other;
  sigset_t all, before;
  sigfillset(&all);
  CHECK(mprotect(stack - kPage, kPage, PROT_NONE) == 0 && pthread_attr_init(&attributes) == 0 &&
        pthread_attr_setstack(&attributes, stack, kStackSize) == 0);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  CHECK(pthread_create(&other, &attributes, wait_near_guard, stack) == 0);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  wait_below(1 << 20);
  for (size_t i = 0; i < kNeighbourSize; ++i) CHECK(neighbour[i] == 1);
}

static volatile pid_t sleeper;
static int naps;  // That it takes first.
static void* sleep_for_good(void* unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  prctl(PR_SET_NAME, "sleeper");
  sleeper = gettid();
  for (int i = 0; i < naps; ++i) usleep(100);
  while (unused == NULL) pause();
  return NULL;
}

// Gives the tool a thread to choose.
static void start_sleeper(void) {
  pthread_t other;
  CHECK(pthread_create(&other, NULL, sleep_for_good, NULL) == 0);
  while (sleeper == 0) sched_yield();
}

// Forks whenever another thread is loading a library. The child must find the loader in order.
static void fork_during_loads(void) {
  const volatile struct r_debug* loader = dlsym(RTLD_DEFAULT, "_r_debug");
  start_sleeper();
  while (!ending) {
    if (loader->r_state != RT_CONSISTENT) fork_and_load();
  }
}

static void exec_when_traced(char* program) {
  char path[64], status[512] = "";
  start_sleeper();
  snprintf(path, sizeof path, "/proc/self/task/%d/status", sleeper);
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  while (pread(file, status, sizeof status - 1, 0) > 0 && strstr(status, "TracerPid:\t0") != NULL) continue;
  CHECK(execl(program, program, "poll", NULL) == 0);
}

int main(int argc, char** argv) {
  static char alternate_stack[65536];
  const char* activity = argv[1];
  plugin_path = argv[argc - 1];
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  setenv("TIDY", "1", 1);
  sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_term}, NULL);
  signal(SIGALRM, on_signal);
  signal(SIGRTMIN, on_signal);
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR2);
  sigprocmask(SIG_BLOCK, &blocked, NULL);
  sigaltstack(&(stack_t){.ss_sp = alternate_stack, .ss_size = sizeof alternate_stack}, NULL);
  puts("ready");
  fflush(stdout);

  if (strcmp(activity, "malloc") == 0) repeat((void*)allocate);
  if (strcmp(activity, "dlopen") == 0) repeat((void*)load);
  if (strcmp(activity, "signals") == 0) repeat((void*)take_signals);
  if (strcmp(activity, "registers") == 0) repeat((void*)compute);
  if (strcmp(activity, "malloc+dlopen") == 0) run_threads(allocate, load);
  if (strcmp(activity, "malloc+fork") == 0) run_threads(fork_and_load, allocate);
  if (strcmp(activity, "write") == 0) write_forever();
  if (strcmp(activity, "loader") == 0) dl_iterate_phdr(wait_in_loader, NULL);
  if (strcmp(activity, "full_stacks") == 0) wait_beside_full_stack();
  if (strcmp(activity, "fork_during_loads") == 0) fork_during_loads();
  if (strcmp(activity, "exec_when_traced") == 0) exec_when_traced(argv[0]);
  if (strcmp(activity, "epoll_wait+sleeper") == 0) start_sleeper(), activity = "epoll_wait";
  if (strcmp(activity, "read+napper") == 0) naps = 1000, start_sleeper(), activity = "read";
  if (!ending) wait_in(activity);
  return 0;
}
