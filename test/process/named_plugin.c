/* Allocates SIZE bytes in a function that is named after the size. */
#include <stdlib.h>

#ifndef SIZE
#define SIZE 101
#endif
#define JOIN(first, second) first##second
#define NAME(size) JOIN(allocate_, size)

static void* volatile block;

void NAME(SIZE)(void) { block = malloc(SIZE); }

void run(void) { NAME(SIZE)(); }
