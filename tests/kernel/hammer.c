// Opens files over and over, and prints how it went as JSON.
//   hammer COUNT DENIED [ALLOWED]
// A COUNT of 0 goes on until stdin ends. "#" at the end of a path stands for 0 to 999 in turn.
// With ALLOWED, each round also opens that for writing.
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAMES 1000
#define ROUNDS_BETWEEN_PAUSES 8

static bool opens(const char *pattern, long round, int flags)
{
    char path[4096];
    int length = (int)strlen(pattern) - 1;
    bool is_numbered = pattern[length] == '#';
    if (is_numbered)
        snprintf(path, sizeof path, "%.*s%ld", length, pattern, round % NAMES);
    int file = open(is_numbered ? path : pattern, flags);
    return file >= 0 && close(file) == 0;
}

// Waiting a little leaves an emulated processor time for what the test is doing meanwhile.
static bool is_told_to_stop(long round)
{
    return round % ROUNDS_BETWEEN_PAUSES == 0 &&
           poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 10) != 0;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    long count = strtol(argv[1], NULL, 10), round = 0, opened = 0, failed = 0;
    if (!count) {
        puts("hammering");
        fflush(stdout);
    }
    for (; count ? round < count : !is_told_to_stop(round); round++) {
        opened += opens(argv[2], round, O_RDONLY);
        failed += argc > 3 && !opens(argv[3], round, O_WRONLY);
    }
    printf("{\"rounds\": %ld, \"deniedOpened\": %ld, \"allowedFailed\": %ld}\n", round, opened, failed);
    return 0;
}
