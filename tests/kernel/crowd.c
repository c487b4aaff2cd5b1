// One launcher for a great many sandboxes, made through the real compiler and daemon. It leaves out what
// `picket run` spends most of its time on under emulation: starting a program, and the baseline's rules.
// Sandbox N has the workspace TOP/N. Each line of stdin is an order, answered with one line:
//   start N    "ok", or the daemon's refusal
//   ask N M    the errno with which sandbox N opens TOP/M/file, or 0
//   finish N   "ok", or the daemon's refusal
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "control/client.h"
#include "policy/plan.h"

#define DESCRIPTORS 4096
#define STACK_BYTES (16 << 10)

// Its process shares our memory and descriptors, as copying them would take most of the time. It
// allocates nothing, and sets errno only while we wait for its answer.
static struct member {
    pid_t pid;
    int channel[2];
    char *sandbox;
    _Alignas(16) char stack[STACK_BYTES];
} members[PK_MAX_SANDBOXES];

static const char *top;

static int answer_questions(void *context)
{
    const struct member *member = context;
    for (char path[256]; recv(member->channel[1], path, sizeof path, 0) > 0;) {
        AUTO_CLOSE int file = open(path, O_RDONLY);
        int error = file < 0 ? errno : 0;
        send(member->channel[1], &error, sizeof error, 0);
    }
    return 0;
}

static int ask(const struct member *member, unsigned number)
{
    AUTO_FREE char *path = format_string("%s/%u/file", top, number);
    int error = -1;
    send(member->channel[0], path, strlen(path) + 1, 0);
    recv(member->channel[0], &error, sizeof error, 0);
    return error;
}

static void end_process(struct member *member)
{
    kill(member->pid, SIGKILL);
    waitpid(member->pid, NULL, 0);
    close(member->channel[0]);
    close(member->channel[1]);
}

static int start(struct member *member, unsigned number)
{
    static struct plan plan;
    if (!plan.policy.document) {
        TRY(plan_load_document(&plan, cJSON_Parse("{\"baseline\": false}"), NULL));
        plan_use_environment(&plan, NULL, "/usr/bin");
    }
    AUTO_FREE char *workspace = format_string("%s/%u", top, number);
    plan_choose_workspace(&plan, workspace);
    TRY(plan_compile(&plan, NULL));

    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, member->channel) < 0 ||
        (member->pid = clone(answer_questions, member->stack + STACK_BYTES, CLONE_VM | CLONE_FILES | SIGCHLD,
                             member)) < 0)
        return fail_errno("cannot start a process");

    AUTO_MESSAGE struct message request = message_request("start");
    AUTO_MESSAGE struct message reply = {0};
    plan_describe(&plan, request.body);
    json_set_count(request.body, "pid", member->pid);
    buffer_add(&request.payload, plan.compiled.tables, plan.compiled.tables->bytes);
    int result = client_call(&request, &reply);
    member->sandbox = json_raw_string(reply.body, "id");
    if (result < 0)
        end_process(member);
    return result;
}

static int finish(struct member *member)
{
    AUTO_MESSAGE struct message reply = {0};
    AUTO_FREE char *sandbox = TAKE(member->sandbox);
    end_process(member);
    return client_ask("finish", sandbox, &reply);
}

int main(int argc, char **argv)
{
    if (argc != 2 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return 2;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS, DESCRIPTORS});
    top = argv[1];
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        char *rest = line + strcspn(line, " ");
        unsigned number = (unsigned)strtoul(rest, &rest, 10);
        struct member *member = &members[number % ARRAY_LENGTH(members)];
        if (text_starts_with(line, "ask "))
            printf("%d\n", ask(member, (unsigned)strtoul(rest, NULL, 10)));
        else if (text_starts_with(line, "start "))
            puts(start(member, number) < 0 ? error_message() : "ok");
        else
            puts(finish(member) < 0 ? error_message() : "ok");
    }
    return 0;
}
