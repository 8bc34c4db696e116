/* Obeys lines: "load PATH", "unload", or a number to trace. Answers with how often an argument of the
 * tracepoint has been evaluated. */
#include "step.h"

int main(void) {
  char line[4096];
  void* provider = NULL;
  int evaluated = 0;
  while (fgets(line, sizeof line, stdin) != NULL) {
    line[strcspn(line, "\n")] = '\0';
    if (strncmp(line, "load ", 5) == 0) {
      provider = dlopen(line + 5, RTLD_NOW);
      if (provider == NULL) return 1;
    } else if (strcmp(line, "unload") == 0) {
      if (provider == NULL || dlclose(provider) != 0) return 1;
    } else {
      tracepoint(puppet, step, atoi(line), ++evaluated != 0);
    }
    printf("%d\n", evaluated);
    fflush(stdout);
  }
  return 0;
}
