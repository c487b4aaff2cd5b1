#include "launch/script.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/statvfs.h>

#include "base/error.h"
#include "base/files.h"
#include "host/process.h"

void script_add_step(struct script *script, const char *const *words)
{
    for (; *words; words++)
        strings_keep(&script->steps, copy_string(*words));
}

void script_add_job(struct script *script, const char *const *words)
{
    for (; *words; words++)
        buffer_add(&script->job, *words, strlen(*words) + 1);
}

const char *script_next_slot(struct script *script)
{
    return strings_keep(&script->slots, format_string("%zu", script->slots.count));
}

const char *script_open(struct script *script, const char *step, const char *path)
{
    script_step(script, step, path);
    return script_next_slot(script);
}

void script_exec(struct script *script, const char *file, char *const *argv, char *const *environment)
{
    size_t count = 0;
    while (argv[count])
        count++;
    AUTO_FREE char *spelt = format_string("%zu", count);
    script_job(script, "exec", file, spelt);
    script_add_job(script, (const char *const *)argv);
    script_add_job(script, (const char *const *)environment);
}

// The command's environment travels in the job, since a setuid program's own is censored.
static int become_helper(const struct script *script, const struct identity *user, int channel)
{
    int job = memfd_create("picket-job", 0);
    if (job < 0 || fcntl(channel, F_SETFD, 0) < 0 ||
        (script->forgoes_rights && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0))
        return fail_errno("cannot prepare " LAUNCH_HELPER);
    TRY(descriptor_write(job, script->job.bytes, script->job.length));
    lseek(job, 0, SEEK_SET);
    AUTO_STRINGS strings argv = {0};
    strings_keep(&argv, process_sibling(LAUNCH_HELPER));
    strings_keep(&argv, format_string("%d", channel));
    strings_keep(&argv, format_string("%d", job));
    strings_keep(&argv, format_string("%u", user->uid));
    strings_keep(&argv, format_string("%u", user->gid));
    vector_each(word, &script->steps)
        strings_keep(&argv, copy_string(*word));
    strings_keep(&argv, NULL);
    identity_resume_own_rights();
    execve(argv.items[0], argv.items, (char *[]){NULL});
    return fail(errno, "cannot run %s (%s). Fix: install all of picket's programs in one directory",
                argv.items[0], strerror(errno));
}

void script_run(const struct script *script, const struct identity *user, int channel)
{
    become_helper(script, user, channel);
    struct launch_report report = {.status = STATUS_CANNOT_ENFORCE};
    snprintf(report.cause, sizeof report.cause, "%s", error_message());
    send(channel, &report, sizeof report, MSG_NOSIGNAL);
    _exit(report.status);
}

int script_hear(int channel, int silence, bool *has_user_namespace)
{
    struct launch_report report;
    if (TEMP_FAILURE_RETRY(recv(channel, &report, sizeof report, 0)) != sizeof report)
        return silence;
    error_set("%s", report.cause);
    *has_user_namespace |= report.has_user_namespace;
    return report.status;
}

const char *script_obstacle(void)
{
    if (getuid() == 0)
        return NULL;
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        return "this process has no_new_privs";
    AUTO_FREE char *helper = process_sibling(LAUNCH_HELPER);
    struct stat status;
    struct statvfs filesystem;
    if (stat(helper, &status) < 0 || status.st_uid != 0 || !(status.st_mode & S_ISUID))
        return LAUNCH_HELPER " is not setuid root, as `sudo make install` leaves it";
    return statvfs(helper, &filesystem) == 0 && (filesystem.f_flag & ST_NOSUID) ? LAUNCH_HELPER
               " is on a nosuid mount"
                                                                                : NULL;
}

void script_free(struct script *script)
{
    strings_free(&script->steps);
    strings_free(&script->slots);
    buffer_free(&script->job);
}
