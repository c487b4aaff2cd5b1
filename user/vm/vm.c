#include "vm/vm.h"

#include <signal.h>

#include "base/error.h"
#include "vm/job.h"
#include "vm/session.h"

int vm_supervise(const struct vm_options *options, struct launch *launch, const struct message *request,
                 struct outcome *outcome)
{
    AUTO_GUEST_KERNEL struct guest_kernel kernel = {0};
    TRY(guest_kernel_prepare(launch, options->kernel, &kernel));
    AUTO_ACCESS struct access access = {0};
    TRY(access_prepare(launch, &access));
    AUTO_EGRESS struct egress egress = {0};
    egress_plan(&launch->plan, &egress);
    AUTO_JSON cJSON *job = NULL;
    TRY(job_describe(launch, request->body, &egress, &job));
    AUTO_RECORD_FILE struct record_file record = {0};
    TRY(record_file_open(launch, outcome, &record));

    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    // If it were ignored, the kernel would discard the processes' statuses.
    signal(SIGCHLD, SIG_DFL);
    AUTO_MACHINE struct machine machine = NO_MACHINE;
    TRY(machine_start(&(struct machine_config){&kernel, &access, options->memory_mib, egress.has_nic},
                      &machine));
    return session_run(&machine, TAKE(job), &egress, &record);
}
