#include <sodium.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "base/error.h"
#include "vm/inside/inside.h"

int main(void)
{
    if (getpid() != 1) {
        say("this is the first process of a guest that `picket run --vm` starts, and is of no use elsewhere");
        return 2;
    }
    program_invocation_short_name = "picket";
    // A child of process 1 counts as orphaned, and so could not be stopped from the terminal.
    pid_t agent = fork();
    if (agent == 0) {
        if (boot_devices() < 0 || sodium_init() < 0 || agent_run() < 0)
            say("%s", error_message());
        return 1;
    }
    while (agent > 0 && wait(NULL) != agent)
        continue;
    // QEMU exits instead of rebooting.
    tcdrain(STDERR_FILENO);
    return reboot(RB_AUTOBOOT);
}
