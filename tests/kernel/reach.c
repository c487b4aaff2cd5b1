// reach PORT NAME...: looks all the names up at once, and connects to every address the moment it is known.
// Prints each name's IPv4 address, in order, or what went wrong.
#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_NAMES 256

static struct job {
    pthread_t thread;
    const char *name;
    char outcome[NI_MAXHOST];
} jobs[MAX_NAMES];

static const char *port;
static pthread_barrier_t start;

static void *reach(void *context)
{
    struct job *job = context;
    struct addrinfo *found = NULL;
    pthread_barrier_wait(&start);
    int error = getaddrinfo(job->name, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    const char *failure = error ? gai_strerror(error) : NULL;
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        int stream = socket(each->ai_family, SOCK_STREAM, 0);
        if (connect(stream, each->ai_addr, each->ai_addrlen) < 0)
            failure = strerrorname_np(errno);
        close(stream);
        if (each->ai_family == AF_INET)
            getnameinfo(each->ai_addr, each->ai_addrlen, job->outcome, sizeof job->outcome, NULL, 0,
                        NI_NUMERICHOST);
    }
    if (failure)
        snprintf(job->outcome, sizeof job->outcome, "%s", failure);
    if (found)
        freeaddrinfo(found);
    return NULL;
}

int main(int argc, char **argv)
{
    int count = argc - 2;
    if (count < 1 || count > MAX_NAMES)
        return 2;
    port = argv[1];
    pthread_barrier_init(&start, NULL, (unsigned)count);
    for (int index = 0; index < count; index++) {
        jobs[index].name = argv[index + 2];
        if (pthread_create(&jobs[index].thread, NULL, reach, &jobs[index]) != 0)
            abort();
    }
    for (int index = 0; index < count; index++) {
        pthread_join(jobs[index].thread, NULL);
        puts(jobs[index].outcome);
    }
    return 0;
}
