// Does what each line of stdin says, and answers "VALUE ERRNO OUTPUT-IN-HEX". actor.py is the other end.
// A word is a number, "=" and percent-encoded bytes, or "+" and the size of a buffer to hand back.
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_WORDS 4096

static unsigned char output[1 << 20];
static size_t output_length;

static char *decode(char *word)
{
    char *end = word;
    for (const char *at = word + 1; *at; at += *at == '%' ? 3 : 1)
        *end++ = (char)(*at == '%' ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
    *end = '\0';
    return word;
}

static long argument(char *word)
{
    if (!word || *word == '=')
        return word ? (long)decode(word) : 0;
    long number = strtol(word, NULL, 10);
    if (*word != '+')
        return number;
    output_length = (size_t)number;
    return (long)memset(output, 0, output_length);
}

static long call(char **words)
{
    long values[7];
    for (size_t index = 0; index < 7; index++)
        values[index] = argument(words[index]);
    return syscall(values[0], values[1], values[2], values[3], values[4], values[5], values[6]);
}

static long open_and_close(char **words)
{
    int file = open(decode(words[0]), (int)argument(words[1]), 0644);
    return file < 0 ? -1 : close(file);
}

static long run(char **words)
{
    for (char **word = words; *word; word++)
        decode(*word);
    int ends[2], status = 0;
    if (pipe2(ends, O_CLOEXEC) < 0)
        abort();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    pid_t child;
    int error = posix_spawnp(&child, words[0], &actions, NULL, words + 1, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    for (ssize_t length; (length = read(ends[0], output + output_length, sizeof output - output_length)) > 0;)
        output_length += (size_t)length;
    close(ends[0]);
    if (error || waitpid(child, &status, 0) < 0) {
        errno = error ? error : errno;
        return -1;
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int main(void)
{
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;) {
        char *words[MAX_WORDS + 1] = {0}, *rest = line;
        for (size_t count = 0; count < MAX_WORDS && (words[count] = strtok_r(rest, " \n", &rest));)
            count++;
        if (!words[0] || !words[1])
            abort();
        output_length = 0;
        long value = strcmp(words[0], "syscall") == 0 ? call(words + 1)
                     : strcmp(words[0], "open") == 0  ? open_and_close(words + 1)
                                                      : run(words + 1);
        printf("%ld %d ", value, value == -1 ? errno : 0);
        for (size_t index = 0; index < output_length; index++)
            printf("%02x", output[index]);
        putchar('\n');
        fflush(stdout);
    }
    free(line);
    return 0;
}
