// Takes as much as it is told to or can get, says how much that was, and keeps it until its input ends.
// usage: hog forks COUNT | hog memory MEGABYTES | hog loop | hog zombies
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MB (1 << 20)

static void wait_for_input_to_end(void)
{
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;)
        continue;
}

static long take_processes(long wanted)
{
    long taken = 0;
    for (pid_t child; taken < wanted && (child = fork()) >= 0; taken++)
        if (child == 0) {
            wait_for_input_to_end();
            _exit(0);
        }
    return taken;
}

static long take_memory(long wanted)
{
    long taken = 0;
    while (taken < wanted &&
           mmap(NULL, MB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED)
        taken++;
    return taken;
}

int main(int argc, char **argv)
{
    while (argc == 2) {
        pid_t child = fork();
        if (child < 0)
            usleep(100000);
        if (child == 0 && strcmp(argv[1], "zombies") == 0)
            _exit(0);
    }
    if (argc != 3)
        return 2;
    long wanted = strtol(argv[2], NULL, 10);
    printf("%ld\n", strcmp(argv[1], "forks") == 0 ? take_processes(wanted) : take_memory(wanted));
    fflush(stdout);
    wait_for_input_to_end();
    return 0;
}
