// Makes one system call through the 32-bit entry point, and exits with its errno.
// usage: call32 NUMBER ARGUMENT... [-- WORD...]
// An argument is a number, "=" and a string, or "@" for a vector of the words.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define LOW_BYTES (1 << 20)
#define MAX_WORDS 64

static char *low_memory;

static uint32_t place(const void *bytes, size_t length)
{
    char *start = low_memory;
    low_memory = mempcpy(start, bytes, length);
    return (uint32_t)(uintptr_t)start;
}

static uint32_t place_vector(char **words)
{
    uint32_t vector[MAX_WORDS + 1] = {0};
    for (size_t index = 0; index < MAX_WORDS && words[index]; index++)
        vector[index] = place(words[index], strlen(words[index]) + 1);
    return place(vector, sizeof vector);
}

int main(int argc, char **argv)
{
    low_memory =
        mmap(NULL, LOW_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    int end = 1;
    while (end < argc && strcmp(argv[end], "--") != 0)
        end++;
    long values[6] = {0};
    if (low_memory == MAP_FAILED || end > 7)
        abort();
    for (int index = 1; index < end; index++) {
        const char *word = argv[index];
        values[index - 1] = *word == '='   ? place(word + 1, strlen(word))
                            : *word == '@' ? place_vector(argv + end + (end < argc))
                                           : strtol(word, NULL, 10);
    }
    int result = (int)values[0];
    __asm__ volatile("int $0x80"
                     : "+a"(result)
                     : "b"(values[1]), "c"(values[2]), "d"(values[3]), "S"(values[4]), "D"(values[5])
                     : "memory", "r8", "r9", "r10", "r11");
    return result < 0 ? -result : 0;
}
