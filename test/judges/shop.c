// A made-up web shop that gives a trace of everything: nested spans, async spans, flows, counters,
// allocations, a contended lock and sleeps. It opens no socket.
//
//   shop REQUESTS [WORK]    WORK scales the cost of a search, and is 1 by default.
#define _GNU_SOURCE
#include <pthread.h>
#include <shmtrace/shmtrace.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kFronts = 2, kCacheSlots = 4096 };

static int requests;
static int search_work = 1;
static atomic_bool stopping;
static atomic_int next_order;
static atomic_int unsent;
static int mail_pipe[2];
static pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(void*) cache[kCacheSlots];

#define STEP static __attribute__((noinline))

static inline __attribute__((always_inline)) void compute(unsigned rounds) {
  static _Thread_local volatile unsigned sum;
  for (unsigned i = 0; i < 1000 * rounds; ++i) sum = sum * 31 + i;
}

STEP void parse(unsigned* seed) {
  SHMTRACE_SCOPE("http:parse");
  compute(6 + rand_r(seed) % 4);
}

STEP void query(const char* table, unsigned rounds) {
  SHMTRACE_SCOPE("db:query", table);
  pthread_mutex_lock(&stock_lock);
  compute(2);
  pthread_mutex_unlock(&stock_lock);
  compute(rounds);
}

STEP void fill_cache(unsigned key) {
  SHMTRACE_EVENT("cache:miss", key);
  query("items", 40 + key % 30);
  free(atomic_exchange(&cache[key], calloc(1, 2048 + key)));
}

STEP void rank(unsigned rounds) {
  SHMTRACE_SCOPE("search:rank");
  void* volatile scores = malloc((size_t)1000 * rounds);
  compute(rounds);
  free(scores);
}

STEP void render(unsigned rounds) {
  SHMTRACE_SCOPE("http:render");
  char* volatile page = malloc(16384);
  compute(rounds);
  free(page);
}

STEP void place_order(void) {
  const int order = ++next_order;
  query("orders", 90);
  SHMTRACE_ASYNC_BEGIN("mail:receipt", order);
  SHMTRACE_FLOW("mail:queue", order);
  const int depth = ++unsent;
  SHMTRACE_COUNTER("mail:unsent", depth);
  if (write(mail_pipe[1], &order, sizeof order) != sizeof order) abort();
}

STEP void serve(const char* route, unsigned* seed) {
  SHMTRACE_BEGIN("http:request", route, SHMTRACE_FIELD(bytes, 300));
  parse(seed);
  if (strcmp(route, "/search") == 0) {
    for (int shard = 0; shard < 3; ++shard) query("index", 30 + rand_r(seed) % 60);
    rank(search_work * (60 + rand_r(seed) % 200));
  } else if (strcmp(route, "/checkout") == 0) {
    place_order();
  } else {
    const unsigned key = rand_r(seed) % (1 + rand_r(seed) % kCacheSlots);
    if (cache[key] == NULL) fill_cache(key);
  }
  render(15 + rand_r(seed) % 20);
  SHMTRACE_END("http:request", SHMTRACE_FIELD(bytes, 9000));
}

static void* front(void* number) {
  pthread_setname_np(pthread_self(), "front");
  unsigned seed = (unsigned)(uintptr_t)number + 1;
  for (int i = 0; i < requests / kFronts; ++i) {
    const int dice = rand_r(&seed) % 10;
    serve(dice < 2 ? "/search" : dice < 3 ? "/checkout" : "/item", &seed);
    usleep(200);
  }
  return NULL;
}

static void* mailer(void* unused) {
  pthread_setname_np(pthread_self(), "mailer");
  for (int order; read(mail_pipe[0], &order, sizeof order) == sizeof order;) {
    SHMTRACE_SCOPE("mail:send");
    SHMTRACE_FLOW("mail:queue", order);
    render(40);
    usleep(1000);
    const int depth = --unsent;
    SHMTRACE_COUNTER("mail:unsent", depth);
    SHMTRACE_ASYNC_END("mail:receipt", order);
  }
  return unused;
}

STEP void save_stock(void) {
  SHMTRACE_SCOPE("stock:save");
  pthread_mutex_lock(&stock_lock);
  compute(1500);
  usleep(3000);
  pthread_mutex_unlock(&stock_lock);
}

static void* saver(void* unused) {
  pthread_setname_np(pthread_self(), "saver");
  do {
    usleep(60000);
    save_stock();
  } while (!stopping);
  return unused;
}

int main(int argc, char** argv) {
  if (argc < 2 || pipe(mail_pipe) != 0) return 2;
  requests = (int)strtol(argv[1], NULL, 10);
  if (argc > 2) search_work = (int)strtol(argv[2], NULL, 10);
  SHMTRACE_EVENT("shop:open", SHMTRACE_FIELD(key, UINT64_MAX));
  SHMTRACE_COUNTER("shop:load", 0.5);
  SHMTRACE_COUNTER("shop:load", __builtin_nan(""));

  pthread_t threads[kFronts + 2];
  for (uintptr_t i = 0; i < kFronts + 2; ++i) {
    if (pthread_create(&threads[i], NULL, i < kFronts ? front : i == kFronts ? mailer : saver, (void*)i) != 0)
      return 1;
  }
  for (int i = 0; i < kFronts; ++i) pthread_join(threads[i], NULL);
  stopping = 1;
  close(mail_pipe[1]);
  for (int i = kFronts; i < kFronts + 2; ++i) pthread_join(threads[i], NULL);
  SHMTRACE_COUNTER("shop:load", 0.75);
  return 0;
}
