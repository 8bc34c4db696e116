// emit_lines FILE...: one thread for each file emits its lines, each as an event of just that size.
// Half-way the program prints "half" and reads a line. At the end it prints the threads' ids.

#include <pthread.h>
#include <shmtrace/shmtrace.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { kMaxThreads = 16 };

struct Job {
  pthread_t thread;
  FILE* file;
  pid_t tid;
};

static pthread_barrier_t barrier;

static void pause_together(void) {
  if (pthread_barrier_wait(&barrier) != 0) {
    puts("half");
    fflush(stdout);
    getchar();
  }
  pthread_barrier_wait(&barrier);
}

static void* emit(void* argument) {
  struct Job* job = argument;
  job->tid = gettid();
  char* line = NULL;
  size_t capacity = 0;
  uint32_t count = 0;
  while (getline(&line, &capacity, job->file) > 0) ++count;
  rewind(job->file);
  for (uint32_t n = 0; n < count; ++n) {
    if (n == count / 2) pause_together();
    const ssize_t size = getline(&line, &capacity, job->file) - 1;
    SHMTRACE_EVENT("ring:line", n, SHMTRACE_STRING(text, line, size));
  }
  free(line);
  return NULL;
}

int main(int argc, char** argv) {
  static struct Job jobs[kMaxThreads];
  const int count = argc - 1;
  if (count < 1 || count > kMaxThreads) return 2;
  pthread_barrier_init(&barrier, NULL, count);
  for (int i = 0; i < count; ++i) {
    jobs[i].file = fopen(argv[i + 1], "r");
    if (jobs[i].file == NULL || pthread_create(&jobs[i].thread, NULL, emit, &jobs[i]) != 0) return 1;
  }
  for (int i = 0; i < count; ++i) pthread_join(jobs[i].thread, NULL);
  for (int i = 0; i < count; ++i) printf("%d\n", jobs[i].tid);
  return 0;
}
