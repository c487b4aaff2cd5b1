#include "review/tracee.h"

#include <elf.h>
#include <limits.h>
#include <linux/audit.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/files.h"
#include "shared/state.h"

#define SEIZE_ATTEMPTS 200
#define SEIZE_PAUSE_US 5000
#define SUBSTITUTE_MS 10000
// An interrupted call's result, which only a tracer sees.
#define ERESTARTSYS 512
#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)

#ifdef __x86_64__
#define NATIVE_ARCHITECTURE AUDIT_ARCH_X86_64
#define RESULT rax
#define ARGUMENTS(of) {&(of).rdi, &(of).rsi, &(of).rdx, &(of).r10, &(of).r8, &(of).r9}
#else
#define NATIVE_ARCHITECTURE AUDIT_ARCH_AARCH64
#define RESULT regs[0]
#define ARGUMENTS(of) {(of).regs, (of).regs + 1, (of).regs + 2, (of).regs + 3, (of).regs + 4, (of).regs + 5}
#endif

// A 32-bit thread's registers have another layout, and fail here.
static int move_registers(const struct tracee *tracee, enum __ptrace_request request, long set,
                          void *registers, size_t bytes)
{
    struct iovec place = {registers, bytes};
    if (ptrace(request, tracee->thread, set, &place) < 0)
        return fail_errno("cannot reach the thread's registers");
    return place.iov_len == bytes ? 0 : fail(ENOTSUP, "it is a 32-bit program");
}

static int get_registers(const struct tracee *tracee, struct user_regs_struct *registers)
{
    return move_registers(tracee, PTRACE_GETREGSET, NT_PRSTATUS, registers, sizeof *registers);
}

static int set_registers(const struct tracee *tracee, struct user_regs_struct *registers)
{
    return move_registers(tracee, PTRACE_SETREGSET, NT_PRSTATUS, registers, sizeof *registers);
}

static int set_number(const struct tracee *tracee, int number)
{
#ifdef __x86_64__
    struct user_regs_struct registers;
    TRY(get_registers(tracee, &registers));
    registers.orig_rax = (uint64_t)number;
    return set_registers(tracee, &registers);
#else
    return move_registers(tracee, PTRACE_SETREGSET, NT_ARM_SYSTEM_CALL, &number, sizeof number);
#endif
}

static sigset_t child_signal(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    return signals;
}

int tracee_seize(pid_t thread, struct tracee *tracee)
{
    *tracee = (struct tracee){.thread = thread, .memory = -1, .number = -1};
    sigset_t signals = child_signal();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    // The reviewer of the thread's last call may still be on its way out.
    for (int attempt = 1; ptrace(PTRACE_SEIZE, thread, 0L, (long)PTRACE_O_TRACESYSGOOD) < 0; attempt++) {
        if (errno != EPERM || attempt == SEIZE_ATTEMPTS)
            return fail_errno("cannot trace the thread");
        usleep(SEIZE_PAUSE_US);
    }
    AUTO_FREE char *memory = format_string("/proc/%d/mem", thread);
    tracee->memory = open(memory, O_RDWR | O_CLOEXEC);
    if (tracee->memory < 0 || ptrace(PTRACE_INTERRUPT, thread, 0L, 0L) < 0)
        return fail_errno("cannot stop the thread");
    return 0;
}

static int note_call(struct tracee *tracee)
{
    struct __ptrace_syscall_info call;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, tracee->thread, sizeof call, &call) < 0)
        return fail(ESRCH, "the thread has ended");
    tracee->is_stopped = true;
    tracee->is_at_exit = call.op == PTRACE_SYSCALL_INFO_EXIT;
    if (tracee->is_at_exit) {
        tracee->result = call.exit.rval;
        return 0;
    }
    tracee->number = call.arch == NATIVE_ARCHITECTURE ? (long)call.entry.nr : -1;
    tracee->instruction = call.instruction_pointer;
    tracee->stack = call.stack_pointer;
    memcpy(tracee->arguments, call.entry.args, sizeof tracee->arguments);
    return 0;
}

int tracee_step(struct tracee *tracee, int milliseconds)
{
    if (tracee->is_stopped)
        ptrace(PTRACE_SYSCALL, tracee->thread, 0L, 0L);
    tracee->is_stopped = tracee->is_at_exit = false;
    sigset_t signals = child_signal();
    struct timespec patience = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    for (;;) {
        int status = 0;
        pid_t changed = waitpid(tracee->thread, &status, __WALL | WNOHANG);
        if (changed == 0) {
            if (sigtimedwait(&signals, NULL, &patience) < 0)
                return fail(ETIMEDOUT, "the thread made no call in time");
        } else if (changed < 0 || !WIFSTOPPED(status)) {
            return fail(ESRCH, "the thread has ended");
        } else if (WSTOPSIG(status) == SYSTEM_CALL_STOP) {
            return note_call(tracee);
        } else {
            // A signal goes on to the thread; a stop that ptrace made for an event is none.
            ptrace(PTRACE_SYSCALL, tracee->thread, 0L, status >> 16 ? 0L : (long)WSTOPSIG(status));
        }
    }
}

bool tracee_is_held(const struct tracee *tracee)
{
    return tracee->is_at_exit && tracee->result == -ERESTARTNOINTR;
}

int tracee_set_result(struct tracee *tracee, int64_t result)
{
    struct user_regs_struct registers;
    TRY(get_registers(tracee, &registers));
    registers.RESULT = (uint64_t)result;
    return set_registers(tracee, &registers);
}

// Steps past any signal handler.
static int reach_entry(struct tracee *tracee, const struct tracee *call)
{
    do
        TRY(tracee_step(tracee, SUBSTITUTE_MS));
    while (tracee->is_at_exit || tracee->number != call->number || tracee->instruction != call->instruction ||
           tracee->stack != call->stack);
    return 0;
}

int tracee_reach_again(struct tracee *tracee)
{
    const struct tracee call = *tracee;
    return reach_entry(tracee, &call);
}

static int set_arguments(const struct tracee *tracee, const uint64_t *arguments, size_t count)
{
    struct user_regs_struct registers;
    TRY(get_registers(tracee, &registers));
    unsigned long long *places[] = ARGUMENTS(registers);
    for (size_t index = 0; index < count; index++)
        *places[index] = arguments[index];
    return set_registers(tracee, &registers);
}

int tracee_enter_instead(struct tracee *tracee, long number, const uint64_t *arguments, size_t count)
{
    TRY(set_arguments(tracee, arguments, count));
    TRY(set_number(tracee, (int)number));
    return tracee_step(tracee, SUBSTITUTE_MS);
}

int tracee_substitute(struct tracee *tracee, long number, uint64_t first, uint64_t second)
{
    TRY(tracee_enter_instead(tracee, number, (uint64_t[]){first, second}, 2));
    // The program counts on a call to leave its arguments as they were.
    TRY(set_arguments(tracee, tracee->arguments, 2));
    return tracee_set_result(tracee, tracee->result);
}

// From the registers at a call's entry to those just before its instruction.
static void rewind_call(struct user_regs_struct *registers)
{
#ifdef __x86_64__
    registers->rax = registers->orig_rax;
    registers->rip -= 2;
#else
    registers->pc -= 4;
#endif
}

int tracee_insert(struct tracee *tracee, long number, const uint64_t arguments[6], int64_t *result)
{
    const struct tracee call = *tracee;
    struct user_regs_struct before;
    TRY(get_registers(tracee, &before));
    rewind_call(&before);
    do {
        TRY(tracee_enter_instead(tracee, number, arguments, 6));
        *result = tracee->result;
        TRY(set_registers(tracee, &before));
        TRY(reach_entry(tracee, &call));
    } while (*result == -ERESTARTNOINTR || *result == -ERESTARTSYS);
    return 0;
}

int tracee_tie(const struct tracee *tracee, bool is_tied)
{
    long options = PTRACE_O_TRACESYSGOOD | (is_tied ? PTRACE_O_EXITKILL : 0);
    return ptrace(PTRACE_SETOPTIONS, tracee->thread, 0L, options) < 0 ? fail_errno("cannot tie the thread")
                                                                      : 0;
}

int tracee_block_signal(const struct tracee *tracee, int number)
{
    uint64_t mask = 1ULL << (number - 1);
    return ptrace(PTRACE_SETSIGMASK, tracee->thread, sizeof mask, &mask) < 0
               ? fail_errno("cannot block a signal")
               : 0;
}

int tracee_read_string(const struct tracee *tracee, uint64_t address, struct buffer *text)
{
    char bytes[PATH_MAX];
    ssize_t length = pread(tracee->memory, bytes, sizeof bytes, (off_t)address);
    if (length <= 0 || !memchr(bytes, '\0', (size_t)length))
        return fail(EFAULT, "the call's argument cannot be read");
    buffer_add_string(text, bytes);
    return 0;
}

ssize_t tracee_write_part(const struct tracee *tracee, uint64_t address, uint64_t room,
                          const struct buffer *bytes, uint64_t offset)
{
    if (offset >= bytes->length)
        return 0;
    size_t length = MIN(room, bytes->length - offset);
    ssize_t written = pwrite(tracee->memory, bytes->bytes + offset, length, (off_t)address);
    return written == (ssize_t)length ? written : -EFAULT;
}
