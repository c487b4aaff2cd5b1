#include <stdio.h>
#include <sys/socket.h>

#include "base/error.h"
#include "control/launch_protocol.h"
#include "launch/helper/helper.h"

#define FIRST_STEP 5

static const struct step privileged_steps[] = {
    {"network", 0, step_network}, {"open", 1, step_open},
    {"hold", 1, step_hold},       {"scratch", 2, step_scratch},
    {"restore", 2, step_restore}, {"place", 2, step_place},
    {"overlay", 6, step_overlay}, {"read-marks", 1, step_read_marks},
    {"copies", 1, step_copies},
};

static int set_up(char **argv)
{
    TRY(rights_begin((uid_t)strtoul(argv[3], NULL, 10), (gid_t)strtoul(argv[4], NULL, 10)));
    TRY(mounts_begin());
    return steps_take(privileged_steps, ARRAY_LENGTH(privileged_steps), argv + FIRST_STEP);
}

static bool is_channel(int descriptor)
{
    int type = 0;
    getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    return type == SOCK_SEQPACKET;
}

int main(int argc, char **argv)
{
    int channel = argc >= FIRST_STEP ? (int)strtol(argv[1], NULL, 10) : -1;
    if (!is_channel(channel)) {
        if (rights_drop() == 0)
            say("picket starts this program; it is not for running by hand");
        return 2;
    }
    int result = set_up(argv);
    // Not even a complaint is written with rights: the descriptor is the caller's choice.
    if (rights_drop() < 0)
        return STATUS_CANNOT_ENFORCE;
    struct launch_report report = {.status = result < 0 ? STATUS_CANNOT_ENFORCE
                                                        : job_run((int)strtol(argv[2], NULL, 10), channel)};
    snprintf(report.cause, sizeof report.cause, "%s", error_message());
    send(channel, &report, sizeof report, MSG_NOSIGNAL);
    return report.status;
}
