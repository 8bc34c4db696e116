/* For each line on standard input: an async span of 20 ms or more, whose id is a pointer, and which another
   thread ends. It leaves one open at the end of its input, and kills itself if asked to. The line
   "twice" begins its span twice. */
#include <pthread.h>
#include <shmtrace/shmtrace.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void* finish(void* job) {
  usleep(20000);
  SHMTRACE_ASYNC_END("job:run", job);
  return NULL;
}

int main(int argc, char** argv) {
  static int job;
  (void)argv;
  setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");
  char line[32];
  for (int n = 0; fgets(line, sizeof line, stdin) != NULL; ++n) {
    pthread_t thread;
    SHMTRACE_ASYNC_BEGIN("job:run", &job, n);
    if (line[0] == 't') SHMTRACE_ASYNC_BEGIN("job:run", &job, n);
    pthread_create(&thread, NULL, finish, &job);
    pthread_join(thread, NULL);
    puts("done");
  }
  SHMTRACE_ASYNC_BEGIN("job:stuck", 77);
  return argc > 1 ? raise(SIGKILL) : 0;
}
