// picket-resolver: answers the sandboxes' DNS. It parses what the network sends, so it has no rights.
#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/error.h"
#include "base/files.h"
#include "resolver/resolver.h"

// The kernel's own number for nobody, so that starting needs no user database.
#define NOBODY 65534

struct event_base *loop;

static int drop_privileges(void)
{
    if (chdir("/") < 0 || setgroups(0, NULL) < 0 || setresgid(NOBODY, NOBODY, NOBODY) < 0 ||
        setresuid(NOBODY, NOBODY, NOBODY) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return fail_errno("cannot become nobody");
    return 0;
}

static bool has_channel(void)
{
    int type = 0;
    getsockopt(RESOLVER_CHANNEL, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    return type == SOCK_SEQPACKET;
}

int main(void)
{
    if (!has_channel()) {
        say("picketd starts this program; it is not for running by hand");
        return 2;
    }
    if (drop_privileges() < 0) {
        say("%s", error_message());
        return 1;
    }
    signal(SIGPIPE, SIG_IGN);
    loop = must(event_base_new());
    channel_start();
    return event_base_dispatch(loop) < 0;
}
