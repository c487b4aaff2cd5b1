// One thread uses something while another flips it, and the outcomes are printed as JSON.
// usage: racer TIMER ROUNDS open [PATH...] -- [NAME NAME...]   exchanges each pair; a file holds "y" or "n"
//        racer TIMER ROUNDS reopen PATH...                     forbidden while the working directory is in
//        "vault" racer TIMER ROUNDS exec PROGRAM                       flips its argument between "y" and "n"
//        racer TIMER ROUNDS send SOCKET ADDRESS PORT PORT      SOCKET receives on the second, forbidden port
// Each round sets the timerfd TIMER to a random moment within itself. The flipping thread wakes on it with
// real-time priority on the same processor, so it preempts the other wherever that is, in a hook too.
// With no rounds the process only flips, for another that shares the timer.
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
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
static int rounds, round_number, counts[OUTCOME_COUNT];
static void (*flip)(unsigned long turn);
static enum outcome (*use)(void);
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

static void flip_names(unsigned long turn)
{
    for (int step = 0; step < name_count; step += 2) {
        char **pair = names + (turn % 2 ? step : name_count - 2 - step);
        if (renameat2(AT_FDCWD, pair[0], AT_FDCWD, pair[1], RENAME_EXCHANGE) < 0)
            err(1, "cannot exchange %s and %s", pair[0], pair[1]);
    }
}

static enum outcome use_path(void)
{
    char letter = 0;
    int file = open(paths[round_number % path_count], O_RDONLY);
    if (file < 0)
        return refused_with(EACCES);
    if (read(file, &letter, 1) < 0 || close(file) < 0)
        err(1, "cannot read");
    return outcome_of(letter);
}

static bool is_in_vault(void)
{
    char directory[PATH_MAX];
    if (!getcwd(directory, sizeof directory))
        err(1, "cannot find the working directory");
    return strstr(directory, "/vault/");
}

// A round has one flip at most. If that falls within the open, either answer is right.
static enum outcome use_path_again(void)
{
    bool was_in_vault = is_in_vault();
    int file = open(paths[lrand48() % path_count], O_RDONLY);
    if (file < 0)
        return refused_with(EACCES);
    close(file);
    return was_in_vault && is_in_vault() ? FORBIDDEN : ALLOWED;
}

// Mostly forbidden, since a start costs much more than a refusal.
static void flip_word(unsigned long turn)
{
    *word = turn % 6 ? 'n' : 'y';
}

static enum outcome use_word(void)
{
    execve(paths[0], (char *[]){paths[0], word, NULL}, NULL);
    return refused_with(EACCES);
}

static void flip_port(unsigned long turn)
{
    address.sin_port = ports[turn % 2];
}

static enum outcome use_address(void)
{
    const struct sockaddr *to = (const struct sockaddr *)&address;
    int client = socket(AF_INET, SOCK_DGRAM, 0);
    bool is_sent = round_number % 2
                       ? sendto(client, "x", 1, 0, to, sizeof address) == 1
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
        flip(turn);
    err(1, "cannot read the timer");
}

static long now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static int play_rounds(void *unused)
{
    static long usual_ns = 1000;
    while (round_number < rounds) {
        struct itimerspec moment = {.it_value.tv_nsec = 1 + lrand48() % usual_ns % 100000000};
        long start = now_ns();
        round_number++;
        timerfd_settime(timer, 0, &moment, NULL);
        counts[use()]++;
        // A running median, which one long stall does not move far.
        usual_ns += now_ns() - start > usual_ns ? usual_ns / 16 + 1 : -usual_ns / 16;
    }
    return 0;
}

// A child in the same memory plays until an exec succeeds, and then the next one goes on.
static void play_in_children(void)
{
    static _Alignas(16) char stack[1 << 16];
    while (round_number < rounds) {
        int status;
        pid_t child = clone(play_rounds, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
        if (child < 0 || waitpid(child, &status, 0) < 0)
            err(1, "cannot start a process");
        if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
            counts[KILLED]++;
        else if (status)
            counts[outcome_of(WEXITSTATUS(status))]++;
    }
}

static void play(void)
{
    if (use == use_word)
        play_in_children();
    else
        play_rounds(NULL);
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
    rounds = number(argv[2]);
    paths = argv + 4;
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
    } else if (strcmp(argv[3], "reopen") == 0) {
        path_count = argc - 4;
        use = use_path_again;
    } else {
        while (4 + path_count < argc - 1 && strcmp(paths[path_count], "--") != 0)
            path_count++;
        names = paths + path_count + 1;
        name_count = argc - 5 - path_count;
        use = use_path;
        flip = name_count ? flip_names : NULL;
    }

    pthread_t flipper;
    if (flip && pthread_create(&flipper, NULL, keep_flipping, NULL))
        errx(1, "cannot start a thread");
    if (rounds)
        play();
    else
        pause();
    return 0;
}
