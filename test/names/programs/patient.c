// Calls its library once for each line of its input, and answers the line.
#include <stdio.h>

int count_stock(int count);

int main(void) {
  for (char line[16]; fgets(line, sizeof line, stdin) != NULL; fflush(stdout)) printf("%d\n", count_stock(1));
  return 0;
}
