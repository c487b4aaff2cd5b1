// Makes one system call through the 32-bit entry point, and exits with its errno.
// usage: call32 NUMBER ARGUMENT... [-- WORD...]
// An argument is a number, "=" and a string, or "@" for a vector of the words.
#ifdef __arm__
// On arm64 only a 32-bit program has that entry point. There is no C library for one.
__asm__(".globl _start\n_start:\nmov r0, sp\nb start\n");

static long call(const long *values)
{
    register long number __asm__("r7") = values[0], first __asm__("r0") = values[1];
    register long second __asm__("r1") = values[2], third __asm__("r2") = values[3];
    register long fourth __asm__("r3") = values[4], fifth __asm__("r4") = values[5];
    __asm__ volatile("svc 0"
                     : "+r"(first)
                     : "r"(number), "r"(second), "r"(third), "r"(fourth), "r"(fifth)
                     : "memory");
    return first;
}

void start(char **stack);
void start(char **stack)
{
    static long values[6];
    char **words = stack + 2, **end = words;
    while (*end && **end != '-')
        end++;
    for (long *value = values; words < end; words++, value++) {
        for (const char *digit = *words; *digit >= '0' && *digit <= '9'; digit++)
            *value = *value * 10 + *digit - '0';
        if (**words == '=' || **words == '@')
            *value = **words == '=' ? (long)(*words + 1) : (long)(end + 1);
    }
    long result = call(values);
    values[0] = 1; // exit
    values[1] = result < 0 ? -result : 0;
    call(values);
}
#else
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
#endif
