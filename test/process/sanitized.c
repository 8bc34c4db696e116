/* sanitized PLUGIN [race|overflow]: uses every kind of marker from several threads, with no bug unless asked.
 */
#include <dlfcn.h>
#include <shmtrace/shmtrace.h>

#include "test/process/program.h"

enum { kThreads = 4, kRounds = 1500 };
static const char* plugin;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static int total;

static void do_round(int thread, int n) {
  SHMTRACE_SCOPE("clean:round", n);
  char* text = calloc(1, 300);
  memset(text, 'a' + thread, 299);
  SHMTRACE_EVENT("clean:text", n, text, SHMTRACE_BYTES(bytes, text, 200));
  SHMTRACE_PRINTF("clean:message", "%s is %d", text, n);
  if (n % 100 == 0) SHMTRACE_STATE("clean:state", SHMTRACE_FIELD(key, n % 3), text);
  if (n % 300 == 0) SHMTRACE_STATE_CLEAR("clean:state", n % 3);
  free(text);
}

static void* work(void* thread) {
  pthread_barrier_wait(&barrier);
  for (int n = 0; n < kRounds; ++n) do_round((int)(long)thread, n);
  /* Only now: a lock would order the threads' events for ThreadSanitizer. */
  pthread_mutex_lock(&mutex);
  CHECK(dlclose(dlopen(plugin, RTLD_NOW)) == 0);
  ++total;
  pthread_mutex_unlock(&mutex);
  return NULL;
}

static void* race(void* unused) {
  ++total;
  return unused;
}

int main(int argc, char** argv) {
  plugin = argv[1];
  pthread_t threads[kThreads];
  pthread_barrier_init(&barrier, NULL, kThreads);
  /* The second set of threads gets the slots of the first. */
  for (int set = 0; set < 2; ++set) {
    for (long i = 0; i < kThreads; ++i) CHECK(pthread_create(threads + i, NULL, work, (void*)i) == 0);
    for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  }
  pid_t child = fork();
  if (child == 0) {
    SHMTRACE_EVENT("clean:child");
    _exit(0);
  }
  await_success(child);
  child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
  if (child == 0) _exit(execlp("true", "true", NULL));
  await_success(child);

  if (argc > 2 && is(argv[2], "race")) {
    for (int i = 0; i < 2; ++i) pthread_create(threads + i, NULL, race, NULL);
    for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
  } else if (argc > 2) {
    volatile char* block = malloc(argc);
    block[argc] = 1;
    free((char*)block);
  }
  say("done");
  return 0;
}
