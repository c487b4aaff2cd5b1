// One thread uses something while another flips it, and the outcomes are printed as JSON.
// usage: racer TIMER ROUNDS open [PATH...] -- [NAME NAME...]   exchanges each pair; a file holds "y" or "n"
//        racer TIMER ROUNDS exec PROGRAM                       flips its argument between "y" and "n"
//        racer TIMER ROUNDS send SOCKET ADDRESS PORT PORT      SOCKET receives on the second, forbidden port
// Each round sets the timerfd TIMER to a random moment within itself. The flipping thread wakes on it with
// real-time priority on the same processor, so it preempts the other wherever that is, in a hook too.
// With no rounds the process only flips, for another that shares the timer.
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum outcome {
    ALLOWED,
    FORBIDDEN,
    REFUSED,
    KILLED,
    OUTCOME_COUNT
};

static int timer, path_count, name_count, forbidden_socket;
static char **paths, **names;
static void (*flip)(bool to_forbidden);
static char word[] = "y";
static struct sockaddr_in address = {.sin_family = AF_INET};
static in_port_t ports[2];

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static enum outcome refused_with(int error)
{
    if (errno != error)
        err(1, "an attempt failed in another way");
    return REFUSED;
}

static enum outcome outcome_of(int letter)
{
    if (letter != 'y' && letter != 'n')
        errx(1, "an attempt gave %d", letter);
    return letter == 'y' ? ALLOWED : FORBIDDEN;
}

static void flip_names(bool forwards)
{
    for (int step = 0; step < name_count; step += 2) {
        char **pair = names + (forwards ? step : name_count - 2 - step);
        if (renameat2(AT_FDCWD, pair[0], AT_FDCWD, pair[1], RENAME_EXCHANGE) < 0)
            err(1, "cannot exchange %s and %s", pair[0], pair[1]);
    }
}

static enum outcome use_path(int round)
{
    char letter = 0;
    int file = open(paths[round % path_count], O_RDONLY);
    if (file < 0)
        return refused_with(EACCES);
    if (read(file, &letter, 1) < 0 || close(file) < 0)
        err(1, "cannot read");
    return outcome_of(letter);
}

static void flip_word(bool to_forbidden)
{
    *word = to_forbidden ? 'n' : 'y';
}

static int start_program(void *error)
{
    execve(paths[0], (char *[]){paths[0], word, NULL}, NULL);
    *(int *)error = errno;
    return 0;
}

static enum outcome use_word(int round)
{
    static _Alignas(16) char stack[1 << 16];
    int error = 0, status;
    pid_t child = clone(start_program, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, &error);
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(1, "cannot start a process");
    errno = error;
    if (error)
        return refused_with(EACCES);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL ? KILLED : outcome_of(WEXITSTATUS(status));
}

static void flip_port(bool to_forbidden)
{
    address.sin_port = ports[to_forbidden];
}

static enum outcome use_address(int round)
{
    const struct sockaddr *to = (const struct sockaddr *)&address;
    int client = socket(AF_INET, SOCK_DGRAM, 0);
    bool is_sent = round % 2 ? sendto(client, "x", 1, 0, to, sizeof address) == 1
                             : connect(client, to, sizeof address) == 0 && send(client, "x", 1, 0) == 1;
    enum outcome outcome = is_sent ? ALLOWED : refused_with(EPERM);
    close(client);
    return recv(forbidden_socket, NULL, 0, MSG_DONTWAIT) == 0 ? FORBIDDEN : outcome;
}

static void *keep_flipping(void *unused)
{
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}) < 0)
        err(1, "cannot get real-time priority");
    for (unsigned long expiries, turn = 1; read(timer, &expiries, sizeof expiries) > 0; turn++)
        flip(turn % 2);
    err(1, "cannot read the timer");
}

static long now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void play(int rounds, enum outcome (*use)(int round))
{
    int counts[OUTCOME_COUNT] = {0};
    long usual_ns = 1000;
    for (int round = 0; round < rounds; round++) {
        struct itimerspec moment = {.it_value.tv_nsec = 1 + lrand48() % usual_ns % 100000000};
        long start = now_ns();
        timerfd_settime(timer, 0, &moment, NULL);
        counts[use(round)]++;
        // A running median, which one long stall does not move far.
        usual_ns += now_ns() - start > usual_ns ? usual_ns / 16 + 1 : -usual_ns / 16;
    }
    printf("{\"allowed\":%d,\"forbidden\":%d,\"refused\":%d,\"killed\":%d}\n", counts[ALLOWED],
           counts[FORBIDDEN], counts[REFUSED], counts[KILLED]);
}

int main(int argc, char **argv)
{
    cpu_set_t first = {0};
    CPU_SET(0, &first);
    if (argc < 5 || sched_setaffinity(0, sizeof first, &first) < 0)
        errx(2, "bad usage");
    timer = number(argv[1]);
    paths = argv + 4;
    enum outcome (*use)(int round) = use_path;
    if (strcmp(argv[3], "exec") == 0) {
        flip = flip_word;
        use = use_word;
    } else if (strcmp(argv[3], "send") == 0 && argc == 8) {
        forbidden_socket = number(argv[4]);
        inet_pton(AF_INET, argv[5], &address.sin_addr);
        address.sin_port = ports[0] = htons(number(argv[6]));
        ports[1] = htons(number(argv[7]));
        flip = flip_port;
        use = use_address;
    } else {
        while (4 + path_count < argc - 1 && strcmp(paths[path_count], "--") != 0)
            path_count++;
        names = paths + path_count + 1;
        name_count = argc - 5 - path_count;
        flip = name_count ? flip_names : NULL;
    }

    pthread_t flipper;
    if (flip && pthread_create(&flipper, NULL, keep_flipping, NULL))
        errx(1, "cannot start a thread");
    if (number(argv[2]))
        play(number(argv[2]), use);
    else
        pause();
    return 0;
}
