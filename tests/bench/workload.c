// What the cost benchmark measures, the same under every confinement.
//   workload SECRET
// First tries to read SECRET, and prints its pid and the errno. Each line of stdin is then an order,
// NAME, COUNT and words between tabs. It is carried out COUNT times, and answered with the nanoseconds taken.
// A step that does not go as it should ends the program, so that no failure passes for a fast result.
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MAX_WORDS 128
#define FAN_OUT 10
#define SPINS 500000

static char path[PATH_MAX];

static void open_and_close(const char *name)
{
    int file = open(name, O_RDONLY);
    if (file < 0 || close(file) < 0)
        err(1, "cannot read %s", name);
}

// Ten files to a directory, four components below `top`.
static char *name_in_tree(const char *top, long number)
{
    static const char *const stems[] = {"/package", "/module", "/part", "/source"};
    long digits[] = {number / 1000, number / 100 % FAN_OUT, number / 10 % FAN_OUT, number % FAN_OUT};
    char *end = stpcpy(path, top);
    for (size_t level = 0; level < 4; level++) {
        end = stpcpy(end, stems[level]);
        *end++ = (char)('0' + digits[level] / 10 % 10);
        *end++ = (char)('0' + digits[level] % 10);
    }
    *end = '\0';
    return path;
}

static void open_one(long round, char **words)
{
    open_and_close(words[0]);
}

static void open_next(long round, char **words)
{
    open_and_close(name_in_tree(words[0], round));
}

// Words: the top of the tree, and the size of each file.
static void plant_next(long round, char **words)
{
    static char text[1 << 16];
    static const char line[] = "    total += weigh(items[index], scale);\n";
    for (size_t at = 0; round == 0 && at < sizeof text; at++)
        text[at] = line[at % (sizeof line - 1)];
    char *name = name_in_tree(words[0], round);
    for (char *slash = name + strlen(words[0]); round % FAN_OUT == 0 && slash;
         slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(name, 0755);
        *slash = '/';
    }
    ssize_t size = strtol(words[1], NULL, 10) % (ssize_t)sizeof text;
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
    if (file < 0 || (size && write(file, text, size) != size) || close(file) < 0)
        err(1, "cannot write %s", name);
}

static void be_refused(long round, char **words)
{
    snprintf(path, sizeof path, "%s/file%ld", words[0], round);
    if (open(path, O_WRONLY | O_CREAT, 0644) >= 0 || errno != EACCES)
        errx(1, "writing %s was not refused", path);
}

static void run(long round, char **words)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
        execvp(words[0], words);
        err(127, "cannot run %s", words[0]);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0 || status)
        errx(1, "%s failed", words[0]);
}

// A confinement may add variables, and each makes an exec dearer. This one passes none on.
static void run_bare(long round, char **words)
{
    char **kept = environ;
    environ = (char *[]){NULL};
    run(round, words);
    environ = kept;
}

// Both ends, from socket() to close(). The reset leaves no TIME_WAIT to slow later rounds.
static void connect_to_self(long round, char **words)
{
    static int listener = -1;
    struct sockaddr_in address = {
        AF_INET, htons((uint16_t)strtol(words[0], NULL, 10)), {htonl(INADDR_LOOPBACK)}};
    if (listener < 0 && ((listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) < 0 ||
                         bind(listener, &address, sizeof address) < 0 || listen(listener, 1) < 0))
        err(1, "cannot listen");
    int client = socket(AF_INET, SOCK_STREAM, 0), server;
    if (client < 0 || connect(client, &address, sizeof address) < 0 ||
        (server = accept(listener, NULL, NULL)) < 0 ||
        setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)) < 0)
        err(1, "cannot connect");
    close(client);
    close(server);
}

// A million instructions and then 10 ms of sleep, to check the meter by.
static void spin_and_sleep(long round, char **words)
{
    long left = SPINS;
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(left) : : "cc");
    usleep(10000);
}

static const struct order {
    const char *name;
    void (*step)(long round, char **words);
} orders[] = {
    {"open", open_one}, {"first", open_next}, {"plant", plant_next},        {"refused", be_refused},
    {"run", run},       {"exec", run_bare},   {"connect", connect_to_self}, {"spin", spin_and_sleep}};

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static long long carry_out(char *line)
{
    char *words[MAX_WORDS + 1] = {0};
    size_t count = 0;
    for (char *word; count < MAX_WORDS && (word = strsep(&line, "\t"));)
        words[count++] = word;
    for (size_t index = 0; count > 2 && index < sizeof orders / sizeof *orders; index++) {
        if (strcmp(orders[index].name, words[0]) != 0)
            continue;
        long rounds = strtol(words[1], NULL, 10);
        long long began = now_ns();
        for (long round = 0; round < rounds; round++)
            orders[index].step(round, words + 2);
        return now_ns() - began;
    }
    errx(2, "not an order");
}

int main(int argc, char **argv)
{
    // With no argument it is the smallest dynamically linked program, for fork and exec.
    if (argc < 2)
        return 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    int error = open(argv[1], O_RDONLY | O_CLOEXEC) < 0 ? errno : 0;
    printf("%d %d\n", getpid(), error);
    for (char line[PATH_MAX / 2]; fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = '\0';
        printf("%lld\n", carry_out(line));
    }
    return 0;
}
