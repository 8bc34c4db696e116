// actor [COMMAND]...
//
// Obeys its arguments, says "ready", and then obeys lines of input, saying "done" after each.
//
//   count N           the next N numbered events
//   witness PATH      keep the count of finished markers in a file
//   flood, calm       start and end a thread that counts as fast as it can
//   state KEY VALUE   a state record
//   rare N            one event of another marker
//   requests N        N quick spans
//   slow ID MS        one slow span
//   crash             abort inside two spans, while a thread waits inside a third
//   kill, _exit, exec other ways to end
//   brood N           N children that emit and are killed, eight at a time
//   victims N         N children that are killed at random moments; prints each one's pid and count
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <shmtrace/shmtrace.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long own_count;
static volatile long* counted = &own_count;
static atomic_int flooding;
static pthread_t flooder;
static sem_t started;

// The text follows from the number, so a torn event shows.
static void count(long events) {
  for (long i = 0; i < events; ++i) {
    const long n = *counted;
    char letters[40];
    memset(letters, 'a' + (int)(n % 26), sizeof letters);
    SHMTRACE_EVENT("app:n", n, SHMTRACE_STRING(text, letters, 1 + n % 40));
    *counted = n + 1;
  }
}

static volatile long* shared_count(int fd) {
  void* page =
      mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
  if (page == MAP_FAILED) exit(3);
  return page;
}

static void witness(const char* path) {
  const int fd = open(path, O_RDWR | O_CREAT, 0600);
  if (ftruncate(fd, sizeof(long)) != 0) exit(3);
  counted = shared_count(fd);
}

static void* flood(void* unused) {
  pthread_setname_np(pthread_self(), "flooder");
  count(100000);
  sem_post(&started);
  while (atomic_load(&flooding)) count(1000);
  return unused;
}

static void* wait_in_span(void* unused) {
  pthread_setname_np(pthread_self(), "waiter");
  SHMTRACE_SCOPE("app:waiting", SHMTRACE_FIELD(queue, "jobs"));
  sem_post(&started);
  pause();
  return unused;
}

static pthread_t start_thread(void* (*body)(void*)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, body, NULL) != 0) exit(3);
  sem_wait(&started);
  return thread;
}

static void crash(void) {
  start_thread(wait_in_span);
  SHMTRACE_SCOPE("app:outer", SHMTRACE_FIELD(user, "ada"));
  { SHMTRACE_SCOPE("app:closed"); }
  SHMTRACE_BEGIN("app:inner", SHMTRACE_FIELD(row, 7));
  count(3);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  abort();
}

static void request(long id, long milliseconds) {
  SHMTRACE_SCOPE("app:request", id);
  if (milliseconds != 0) usleep((useconds_t)milliseconds * 1000);
}

static void brood(long children) {
  for (long i = 1; i <= children; ++i) {
    if (fork() == 0) {
      count(1);
      raise(SIGKILL);
    }
    while ((i % 8 == 0 || i == children) && wait(NULL) > 0) {
    }
  }
}

// A timer's signal interrupts any instruction, which one from another process does only if both have a core.
static void be_victim(long delay_ns) {
  timer_t timer;
  struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  if (timer_create(CLOCK_MONOTONIC, &death, &timer) != 0) _exit(3);
  timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = delay_ns}, NULL);
  count(1000);
  pause();
}

static void victims(long children) {
  volatile long* theirs = shared_count(-1);
  unsigned seed = 1;
  for (long i = 0; i < children; ++i) {
    const long delay_ns = 1 + rand_r(&seed) % 80000;
    *theirs = 0;
    const pid_t child = fork();
    if (child == 0) {
      counted = theirs;
      be_victim(delay_ns);
    }
    count(20);
    int status = 0;
    if (waitpid(child, &status, 0) != child || status != SIGKILL) exit(3);
    printf("%d %ld\n", child, *theirs);
  }
}

static void obey(const char* line) {
  char verb[16] = "";
  char first[256] = "";
  char second[64] = "";
  sscanf(line, "%15s %255s %63s", verb, first, second);
  const long number = atol(first);
  if (strcmp(verb, "count") == 0) {
    count(number);
  } else if (strcmp(verb, "witness") == 0) {
    witness(first);
  } else if (strcmp(verb, "flood") == 0) {
    atomic_store(&flooding, 1);
    flooder = start_thread(flood);
  } else if (strcmp(verb, "calm") == 0) {
    atomic_store(&flooding, 0);
    pthread_join(flooder, NULL);
  } else if (strcmp(verb, "state") == 0) {
    SHMTRACE_STATE("app:state", SHMTRACE_FIELD(key, number), SHMTRACE_FIELD(value, second));
  } else if (strcmp(verb, "rare") == 0) {
    SHMTRACE_EVENT("app:rare", number);
  } else if (strcmp(verb, "requests") == 0) {
    for (long i = 0; i < number; ++i) request(-1, 0);
  } else if (strcmp(verb, "slow") == 0) {
    request(number, atol(second));
  } else if (strcmp(verb, "crash") == 0) {
    crash();
  } else if (strcmp(verb, "kill") == 0) {
    raise(SIGKILL);
  } else if (strcmp(verb, "_exit") == 0) {
    _exit(0);
  } else if (strcmp(verb, "exec") == 0) {
    execlp("true", "true", (char*)NULL);
  } else if (strcmp(verb, "brood") == 0) {
    brood(number);
  } else if (strcmp(verb, "victims") == 0) {
    victims(number);
  } else {
    exit(2);
  }
}

int main(int argc, char** argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  sem_init(&started, 0, 0);
  for (int i = 1; i < argc; ++i) obey(argv[i]);
  puts("ready");
  for (char line[400]; fgets(line, sizeof line, stdin) != NULL; puts("done")) obey(line);
  return 0;
}
