#include "vm/vm.h"

#include <signal.h>

#include "base/error.h"
#include "control/owners.h"
#include "launch/rescued.h"
#include "vm/mux.h"
#include "vm/session.h"

int vm_supervise(const struct vm_options *options, struct launch *launch, const struct message *request,
                 struct outcome *outcome)
{
    rescued_clean_up(&launch->identity);
    // A process runs one machine, so these two are never freed.
    static struct guest_kernel kernel;
    static struct access access;
    TRY(guest_kernel_prepare(launch, options->kernel, &kernel));
    TRY(access_prepare(launch, &access));
    AUTO_EGRESS struct egress egress = {0};
    egress_plan(&launch->plan, &egress);
    AUTO_JSON cJSON *job = mux_message("job");
    TRY(job_describe(launch, request->body, &egress, job));
    AUTO_RECORD_FILE struct record_file record = {0};
    TRY(record_file_open(launch, outcome, &record));

    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    AUTO_MACHINE struct machine machine = NO_MACHINE;
    // The machine and its file servers end with this process, so it needs no cgroup.
    AUTO_WRITER struct writer writer = plan_writer(&launch->plan);
    owners_begin_writer(&writer, NULL);
    int result = machine_start(
        &(struct machine_config){&kernel, &access, options->memory_mib, egress.has_nic}, &machine);
    if (result == 0)
        result = session_run(&machine, TAKE(job), &egress, &record);
    machine_end(&machine);
    AUTO_FREE char *cause = copy_string(error_message());
    writer_end(&writer);
    writer_await_tick(&writer);
    if (result < 0)
        return fail(-result, "%s", cause);
    rescued_adopt(launch);
    return 0;
}
