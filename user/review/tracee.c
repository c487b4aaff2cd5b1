#include "review/tracee.h"

#include <elf.h>
#include <limits.h>
#include <linux/audit.h>
#include <signal.h>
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
#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)

#ifdef __x86_64__
#define NATIVE_ARCHITECTURE AUDIT_ARCH_X86_64
#define RESULT rax
#define FIRST_ARGUMENT rdi
#define SECOND_ARGUMENT rsi
#define THIRD_ARGUMENT rdx
#else
#define NATIVE_ARCHITECTURE AUDIT_ARCH_AARCH64
#define RESULT regs[0]
#define FIRST_ARGUMENT regs[0]
#define SECOND_ARGUMENT regs[1]
#define THIRD_ARGUMENT regs[2]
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

int tracee_enter_instead(struct tracee *tracee, long number, const uint64_t arguments[3])
{
    struct user_regs_struct registers;
    TRY(get_registers(tracee, &registers));
    registers.FIRST_ARGUMENT = arguments[0];
    registers.SECOND_ARGUMENT = arguments[1];
    registers.THIRD_ARGUMENT = arguments[2];
    TRY(set_registers(tracee, &registers));
    TRY(set_number(tracee, (int)number));
    return tracee_step(tracee, SUBSTITUTE_MS);
}

int tracee_substitute(struct tracee *tracee, long number, uint64_t first, uint64_t second)
{
    struct user_regs_struct registers;
    TRY(tracee_enter_instead(tracee, number, (uint64_t[]){first, second, tracee->arguments[2]}));
    // The program counts on a call to leave its arguments as they were.
    TRY(get_registers(tracee, &registers));
    registers.FIRST_ARGUMENT = tracee->arguments[0];
    registers.SECOND_ARGUMENT = tracee->arguments[1];
    registers.RESULT = (uint64_t)tracee->result;
    return set_registers(tracee, &registers);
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
