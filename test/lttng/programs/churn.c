/* Loads and unloads the provider in argv[1] while other threads, and a signal handler, fire its tracepoint.
 * Then it forks with those threads still at it, and prints how many threads it has. */
#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "step.h"

static int fired;

static void* fire(void* unused) {
  for (;;) tracepoint(puppet, step, __atomic_add_fetch(&fired, 1, __ATOMIC_RELAXED) * 0 + 1, 0);
  return unused;
}

static void on_signal(int number) { tracepoint(puppet, step, number * 0 + 2, 0); }

int main(int argc, char** argv) {
  pthread_t threads[2];
  void* provider = NULL;
  int status = 0;
  int entries = 0;
  signal(SIGUSR1, on_signal);
  for (int i = 0; i < 2; ++i) pthread_create(&threads[i], NULL, fire, NULL);
  for (int round = 0; round < 100; ++round) {
    if (provider != NULL && dlclose(provider) != 0) return 1;
    if (dlopen(argv[argc - 1], RTLD_NOW | RTLD_NOLOAD) != NULL) return 2;
    if ((provider = dlopen(argv[argc - 1], RTLD_NOW)) == NULL) return 3;
    tracepoint(puppet, alarm, round, 0);
    pthread_kill(threads[round % 2], SIGUSR1);
    for (const int before = __atomic_load_n(&fired, __ATOMIC_RELAXED);
         __atomic_load_n(&fired, __ATOMIC_RELAXED) - before < 5;)
      usleep(10);
  }
  if (fork() == 0) {
    tracepoint(puppet, alarm, 100, 0);
    exit(dlclose(provider));
  }
  wait(&status);
  for (DIR* tasks = opendir("/proc/self/task"); readdir(tasks) != NULL;) ++entries;
  printf("%d threads\n", entries - 2);
  return status;
}
