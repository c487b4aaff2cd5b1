#include "base/helper.h"

#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/error.h"

int helper_drop_privileges(void)
{
    if ((getuid() == 0 || geteuid() == 0) &&
        (setgroups(0, NULL) < 0 || setresgid(NOBODY, NOBODY, NOBODY) < 0 ||
         setresuid(NOBODY, NOBODY, NOBODY) < 0))
        return fail_errno("cannot become nobody");
    // Not dumpable, so that other processes that run as nobody cannot read its memory.
    if (chdir("/") < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return fail_errno("cannot give up privileges");
    return 0;
}

int helper_begin(void)
{
    int type = 0;
    getsockopt(HELPER_CHANNEL, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    if (type != SOCK_SEQPACKET) {
        say("picketd starts this program; it is not for running by hand");
        return 2;
    }
    if (helper_drop_privileges() < 0) {
        say("%s", error_message());
        return 1;
    }
    signal(SIGPIPE, SIG_IGN);
    return 0;
}
