#include "daemon/serve/instance.h"

#include <signal.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "host/process.h"

#define RETRY_US 20000
// A daemon that was just killed may take a moment to let go. One that is asked to has its log to finish.
#define PATIENCE_NS (2 * NS_PER_SECOND)
#define REPLACING_PATIENCE_NS (60 * NS_PER_SECOND)

// The file may still name a daemon that was killed, whose pid another program has by now.
static void ask_holder_to_end(pid_t *asked)
{
    AUTO_BUFFER struct buffer text = {0};
    pid_t pid = file_read(AT_FDCWD, PID_FILE, 32, &text) == 0 ? (pid_t)strtol(text.bytes, NULL, 10) : 0;
    struct process holder;
    if (pid > 1 && pid != *asked && pid != getpid() && process_read(pid, &holder) == 0 && holder.uid == 0 &&
        text_equal(holder.name, "picketd") && kill(pid, SIGTERM) == 0)
        *asked = pid;
}

int instance_claim(bool replaces)
{
    TRY(directory_make(RUN_DIRECTORY, 0755));
    TRY(directory_make(RECORD_DIRECTORY, 0700));
    int lock = open(DAEMON_LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0)
        return fail_errno("cannot open " DAEMON_LOCK);
    uint64_t deadline = clock_since_boot() + (replaces ? REPLACING_PATIENCE_NS : PATIENCE_NS);
    for (pid_t asked = 0; flock(lock, LOCK_EX | LOCK_NB) < 0; usleep(RETRY_US)) {
        if (clock_since_boot() > deadline)
            return fail(EBUSY, "another daemon is running, whose pid is in " PID_FILE "; %s",
                        replaces ? "it did not end when asked" : "--replace takes over from it");
        if (replaces)
            ask_holder_to_end(&asked);
    }
    AUTO_FREE char *pid = format_string("%d\n", getpid());
    return file_replace(PID_FILE, pid, 0644);
}

// One datagram, as sd_notify(3) describes; not worth linking libsystemd for.
void instance_announce_ready(void)
{
    static const char ready[] = "READY=1";
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = path ? strlen(path) : 0;
    if (!length || length >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path, path, length);
    if (*path == '@')
        address.sun_path[0] = '\0';
    AUTO_CLOSE int channel = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (channel < 0 || sendto(channel, ready, sizeof ready - 1, MSG_NOSIGNAL, &address,
                              (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)) < 0)
        say("cannot tell systemd that the daemon is ready: %s", strerror(errno));
}
