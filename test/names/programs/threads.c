// Threads that take names, and then exit or exec. With -DMARKERS each has an event under its first name.
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#ifdef MARKERS
#include <shmtrace/shmtrace.h>
#else
#define SHMTRACE_EVENT(name)
#endif

static sem_t ready;

static void* idle(void* name) {
  SHMTRACE_EVENT("pool:start");
  if (name != NULL) prctl(PR_SET_NAME, name);
  sem_post(&ready);
  pause();
  return NULL;
}

static void* execute(void* command) {
  execvp(*(char**)command, command);
  return NULL;
}

// threads [wait | exec COMMAND... | thread-exec COMMAND...]
int main(int argc, char** argv) {
  const char* end = argc > 1 ? argv[1] : "";
  pthread_t threads[3];
  sem_init(&ready, 0, 0);
  pthread_create(&threads[0], NULL, idle, "by-itself");
  pthread_create(&threads[1], NULL, idle, NULL);
  sem_wait(&ready);
  sem_wait(&ready);
  pthread_setname_np(threads[1], "by-another");
  if (strcmp(end, "wait") == 0 && puts("named") >= 0 && fflush(stdout) == 0) getchar();
  if (strcmp(end, "exec") == 0) execute(argv + 2);
  if (strcmp(end, "thread-exec") == 0 && pthread_create(&threads[2], NULL, execute, argv + 2) == 0) pause();
  return 0;
}
