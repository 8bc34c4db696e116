// Takes the runtime through start-up, events, threads, signals, fork, vfork, dlopen and exit.
//
//   tour PLUGIN   makes the tour; its own system calls, but for futex, are the same each time
//   tour wait     says "ready"; then, for each line of input, emits 100 numbers and says "done"
//   tour busy     says "ready", and emits spans until its input ends
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <shmtrace/shmtrace.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void require(int condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "tour: cannot %s\n", what);
  _exit(3);
}

static void count(const char* text, int events) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  SHMTRACE_SCOPE("tour:span", text);
  SHMTRACE_STATE("tour:state", events);
  pthread_mutex_lock(&lock);
  free(realloc(malloc(10), 4242));
  pthread_mutex_unlock(&lock);
  for (int n = 0; n < events; ++n) SHMTRACE_EVENT("tour:n", n, text);
  (void)text;
}

static void* in_thread(void* unused) {
  count("thread", 300);
  return unused;
}

static void threads(void) {
  for (int round = 0; round < 2; ++round) {
    pthread_t pair[2];
    for (int i = 0; i < 2; ++i)
      require(pthread_create(&pair[i], NULL, in_thread, NULL) == 0, "start a thread");
    for (int i = 0; i < 2; ++i) pthread_join(pair[i], NULL);
  }
}

static sigjmp_buf way_out;

static void on_fault(int signal) {
  SHMTRACE_EVENT("tour:handler", signal);
  siglongjmp(way_out, signal);
}

// A handler interrupts an event, emits one of its own, and jumps out.
static void interrupt_an_event(void) {
  const char* volatile nowhere = (const char*)8;
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_NODEFER}, NULL);
  if (sigsetjmp(way_out, 0) == 0) SHMTRACE_EVENT("tour:fault", SHMTRACE_BYTES(bytes, nowhere, 4));
  signal(SIGSEGV, SIG_DFL);
  (void)nowhere;
}

static void await(pid_t child) {
  int status = 0;
  require(waitpid(child, &status, 0) == child && status == 0, "run a child");
}

static void children(char* self) {
  pid_t child = fork();
  if (child == 0) {
    count("child", 10);
    execl(self, self, (char*)NULL);
    _exit(3);
  }
  await(child);
  child = vfork();
  if (child == 0) {
    execl(self, self, (char*)NULL);
    _exit(3);
  }
  await(child);
}

static void visit_plugin(const char* path) {
  void* plugin = dlopen(path, RTLD_NOW);
  require(plugin != NULL, "load the plugin");
  dlclose(plugin);
}

int main(int argc, char** argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  if (argc == 1) {
    count("executed", 5);
  } else if (strcmp(argv[1], "wait") == 0) {
    puts("ready");
    for (char line[16]; fgets(line, sizeof line, stdin) != NULL; puts("done")) count("main", 100);
  } else if (strcmp(argv[1], "busy") == 0) {
    puts("ready");
    while (poll(&(struct pollfd){.events = POLLIN}, 1, 1) == 0) count("main", 1);
  } else {
    static char large[60000];
    count("main", 3000);
    SHMTRACE_EVENT("tour:large", SHMTRACE_BYTES(bytes, large, sizeof large));
    (void)large;
    threads();
    if (getenv("TOUR_WITHOUT_FAULT") == NULL) interrupt_an_event();
    visit_plugin(argv[1]);
    children(argv[0]);
  }
  return 0;
}
