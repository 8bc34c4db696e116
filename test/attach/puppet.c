// An ordinary program that does as its standard input says, and answers each line with one.
#define _SDT_HAS_SEMAPHORES 1
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((section(".probes"))) volatile unsigned short shop_sale_semaphore;

static void* volatile kept;
static void (*volatile release)(void*) = free;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void* plugin;

// The nops decide where a live patch lands, whatever code the compiler begins the function with.
__attribute__((noinline, weak, patchable_function_entry(5))) void leak(void) {
  kept = calloc(1, 50);
  release(kept);
  kept = strdup("freed");
  free(kept);
  pthread_mutex_lock(&mutex);
  kept = malloc(1001);
  pthread_mutex_unlock(&mutex);
}

__attribute__((noinline, weak)) long sell(long amount, const char* item) {
  char text[64];
  if (shop_sale_semaphore) STAP_PROBE2(shop, sale, amount, item);
  return amount + snprintf(text, sizeof text, "%s", item);
}

static int confine(long fatal_call) {
  struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                               BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, fatal_call, 0, 1),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof code / sizeof code[0], code};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) | prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

// The child leaks and sells, answers with its pid, and stays until the puppet ends. An orphan is a
// grandchild.
__attribute__((noinline, weak)) void start_child(int is_orphan) {
  int ends[2];
  if (pipe(ends) != 0 || fork() != 0) return;
  if (is_orphan && fork() != 0) _exit(0);
  leak();
  sell(1, "child");
  printf("%d\n", getpid());
  close(ends[1]);
  char byte;
  _exit(read(ends[0], &byte, 1) != 0);
}

static void start_child_in_handler(int signal) { start_child(signal == 0); }

static long call_plugin(void) { return ((long (*)(void))dlsym(plugin, "plugin_leak"))(); }

static const char* late_path;
static void load_after_a_line(void) {
  puts("waiting");
  if (getchar() == '\n') plugin = dlopen(late_path, RTLD_LAZY);
}

// Once a tool has loaded its libraries, stays away from any safe point until the plugin is loaded too.
static long load_late(const char* path) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  late_path = path;
  while (dlsym(RTLD_DEFAULT, "shmtrace_attach_run") == NULL) usleep(200);
  return pthread_once(&once, load_after_a_line);
}

static long obey(const char* verb, const char* rest) {
  if (strcmp(verb, "leak") == 0) return leak(), 0;
  if (strcmp(verb, "sell") == 0) return sell(atol(rest), "apple");
  if (strcmp(verb, "semaphore") == 0) return (long)&shop_sale_semaphore;
  if (strcmp(verb, "load") == 0) return (plugin = dlopen(rest, RTLD_LAZY)) == NULL;
  if (strcmp(verb, "load_deep") == 0) return (plugin = dlopen(rest, RTLD_LAZY | RTLD_DEEPBIND)) == NULL;
  if (strcmp(verb, "load_late") == 0) return load_late(rest);
  if (strcmp(verb, "call") == 0) return call_plugin();
  if (strcmp(verb, "unload") == 0) return dlclose(plugin);
  if (strcmp(verb, "had_error") == 0) return dlerror() != NULL;
  if (strcmp(verb, "confine") == 0) return confine(strcmp(rest, "openat") == 0 ? SYS_openat : SYS_reboot);
  if (strcmp(verb, "hide") == 0) return prctl(PR_SET_DUMPABLE, 0);
  if (strcmp(verb, "chroot") == 0) return chroot(rest);
  if (strcmp(verb, "exec") == 0) return execlp("cat", "cat", NULL);
  abort();
}

int main(void) {
  // Lets the test's tools attach where Yama would not.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  setvbuf(stdout, NULL, _IOLBF, 0);
  // In a non-PIE build, this makes the program's PLT entry the address of malloc for all modules.
  kept = (void*)malloc;
  signal(SIGUSR1, start_child_in_handler);
  puts("ready");
  for (char line[4096]; fgets(line, sizeof line, stdin) != NULL;) {
    char* rest = line;
    const char* verb = strsep(&rest, " \n");
    if (strcmp(verb, "fork") == 0 || strcmp(verb, "orphan") == 0) {
      start_child(verb[0] == 'o');
    } else if (strcmp(verb, "fork_in_handler") == 0) {
      sigset_t set;
      sigemptyset(&set);
      sigaddset(&set, SIGUSR1);
      sigprocmask(SIG_BLOCK, &set, NULL);
      raise(SIGUSR1);
      sigprocmask(SIG_UNBLOCK, &set, NULL);
    } else {
      printf("%ld\n", obey(verb, strsep(&rest, "\n")));
    }
  }
  return 0;
}
