// Between a launcher and picket-launch, which makes a sandbox's namespaces and then becomes its command.
//
//     picket-launch CHANNEL JOB UID GID STEP...
//
// Its arguments are all that it reads while it has privileges. A step that opens something takes the next
// slot, counted from 0, and later steps name that number. "-" is no slot.
//     network                                 a network namespace, with only loopback
//     open PATH                               a slot: the directory
//     hold PATH                               a slot: a copy of all that is mounted there, if it exists
//     scratch SHARED PRIVATE                  so many slots of each kind: directories of one new tmpfs
//     copies COUNT                            so many slots: empty files of another new tmpfs
//     restore SLOT PATH                       mounts the slot, if the path exists
//     place SLOT PATH                         the same, making the path if the user can
//     overlay PATH LOWER BASE BASE-WORK UPPER WORK
//     read-marks DESCRIPTOR                   notes overlayfs's marks on a directory of the user's own
//
// With none left, it reads the descriptor JOB: more steps, as words that each end in a NUL.
//     mkdir PATH | write PATH TEXT | chdir PATH | descriptor SLOT NUMBER
//     fill SLOT TEXT
//     restore-process STACK-LIMIT PERSONALITY BLOCKED-SIGNALS
//     confine                                 reports, waits for the sandbox's id, and tries the canary
//     write-marks DESCRIPTOR                  all that were noted, as in layer_marks.h
//     prune DIRECTORY | link FILE LINK | unlink FILE LINK | cover FILE LINK | directory PATH | copy FILE
//     NEW-FILE exec FILE ARGUMENT-COUNT ARGUMENT... VARIABLE...
#pragma once

#include <stdbool.h>

#define LAUNCH_HELPER "picket-launch"

enum {
    STATUS_FAIL_ON = 123,
    STATUS_EXPIRED,
    STATUS_CANNOT_ENFORCE,
    STATUS_DENIED,
    STATUS_NOT_FOUND,
};

// On the descriptor CHANNEL: status 0 when it is ready, and otherwise why it gives up.
struct launch_report {
    int status;
    bool has_user_namespace;
    char cause[1024];
};
