#include "daemon/record/upkeep.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "daemon/record/journal.h"

#define CHECKPOINT_INTERVAL_NS (10 * NS_PER_SECOND)
#define MAX_BACKLOG 4
#define BACKLOG_WAITS 100
#define BACKLOG_WAIT_US 10000

static pid_t archiver;
static unsigned backlog; // Segments closed since it started.

// Compressing and pruning are slow, so a child does them. Killed at any point, it leaves whole files.
static void start_archiver(void)
{
    if ((archiver = fork()) != 0) {
        backlog = archiver < 0;
        return;
    }
    closefrom(STDERR_FILENO + 1);
    signal(SIGTERM, SIG_DFL);
    signal(SIGINT, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    prctl(PR_SET_NAME, "picket-archive", 0, 0, 0);
    if (archive_maintain(LOG_DIRECTORY, picketd.log.from, &picketd.settings.log, &picketd.log.key) < 0)
        say("%s", error_message());
    _exit(0);
}

static void keep_archiving(void)
{
    if (archiver > 0 && waitpid(archiver, NULL, WNOHANG) != 0)
        archiver = 0;
    if (archiver <= 0 && backlog)
        start_archiver();
}

void upkeep_rotate_if_full(void)
{
    bool is_due = (uint64_t)picketd.log.size >= picketd.settings.log.segment || picketd.log.is_disturbed;
    if (!is_due || picketd.log.written_sequence < picketd.log.from || log_writer_rotate(&picketd.log) < 0)
        return;
    backlog++;
    keep_archiving();
    // Under a flood that outruns it, the ring fills instead of the disk, and the kernel shares that out
    // fairly.
    for (int wait = 0; backlog >= MAX_BACKLOG && wait < BACKLOG_WAITS; wait++) {
        usleep(BACKLOG_WAIT_US);
        keep_archiving();
    }
}

void upkeep_sweep(bool is_last)
{
    static uint64_t due_ns;
    uint64_t now = clock_since_boot();
    if (is_last || now >= due_ns) {
        due_ns = now + CHECKPOINT_INTERVAL_NS;
        log_writer_add_checkpoints(&picketd.log, clock_to_wall(now));
    }
    journal_flush();
    log_writer_save_head(&picketd.log);
    keep_archiving();
}

int upkeep_start(void)
{
    TRY(log_writer_open(LOG_DIRECTORY, (off_t)(picketd.settings.log.segment / 2), &picketd.log));
    // The budget may have changed, or the last archiver been cut short.
    backlog = picketd.log.from > 1;
    AUTO_FREE char *spelt = public_key_format(&picketd.log.key.public_part);
    AUTO_FREE char *line = format_string("%s\n", spelt);
    return file_replace(PUBLIC_KEY_FILE, line, 0644);
}
