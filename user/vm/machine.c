#include "vm/machine.h"

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/files.h"
#include "vm/architecture.h"
#include "vm/file_server.h"
#include "vm/gate.h"
#include "vm/initramfs.h"
#include "vm/protocol.h"

#define QEMU_SANDBOX "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"
// The kernel's own list may lack "bpf", and the guest has no policy for SELinux or AppArmor.
#define KERNEL_WORDS "quiet panic=-1 lsm=landlock,yama,bpf cryptomgr.notests rcupdate.rcu_expedited=1"
// An emulated processor does not speculate, and translates a program anew at each address that it is loaded
// at.
#define EMULATED_KERNEL_WORDS " mitigations=off norandmaps init_on_alloc=0"

// The console takes the place that no port has.
#define CONSOLE 0

// A connected pair for the console and each port.
struct wiring {
    int ours[PORT_END], qemus[PORT_END];
    int initramfs;
    int lock; // The file servers'.
};

static void wiring_free(struct wiring *wiring)
{
    for (int port = 0; port < PORT_END; port++) {
        close_descriptor(&wiring->ours[port]);
        close_descriptor(&wiring->qemus[port]);
    }
    close_descriptor(&wiring->initramfs);
    close_descriptor(&wiring->lock);
}

static int wire_up(const struct machine_shape *shape, struct wiring *wiring)
{
    for (int port = 0, ends[2]; port < PORT_END; port++) {
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
            return fail_errno("cannot make a socket");
        wiring->ours[port] = ends[0];
        wiring->qemus[port] = ends[1];
    }
    if ((wiring->lock = memfd_create("lock", MFD_CLOEXEC)) < 0)
        return fail_errno("cannot make a lock");
    return wiring->initramfs = initramfs_make(shape->kernel, shape->has_card);
}

static void add_option(strings *command, const char *name, char *value)
{
    strings_keep(command, copy_string(name));
    strings_keep(command, value);
}

static int count_processors(void)
{
    cpu_set_t usable;
    return sched_getaffinity(0, sizeof usable, &usable) < 0 ? 1
           : CPU_COUNT(&usable) > 64                        ? 64
                                                            : CPU_COUNT(&usable);
}

static void spell_command(const struct machine_shape *shape, const struct wiring *wiring, strings *command)
{
    bool has_kvm = shape->kernel->has_kvm;
    vector_each(word, &shape->kernel->command)
        strings_keep(command, copy_string(*word));
    add_option(command, "-sandbox", copy_string(QEMU_SANDBOX));
    // Emulated processors take turns on one thread, so a second adds nothing.
    add_option(command, "-smp", format_string("%d", has_kvm ? count_processors() : 1));
    add_option(command, "-m", format_string("%luM", shape->memory_mib));
    add_option(command, "-initrd", server_path_to(wiring->initramfs));
    add_option(command, "-append",
               format_string("%s %s%s", ARCHITECTURE_KERNEL_WORDS, KERNEL_WORDS,
                             has_kvm ? "" : EMULATED_KERNEL_WORDS));
    add_option(command, "-device", format_string("virtio-serial-pci,max_ports=%d", PORT_END));
    for (int port = 0; port < PORT_END; port++) {
        add_option(command, "-chardev", format_string("socket,id=port%d,fd=%d", port, wiring->qemus[port]));
        if (port == CONSOLE)
            add_option(command, "-serial", format_string("chardev:port%d", port));
        else
            add_option(command, "-device", format_string("virtserialport,chardev=port%d,nr=%d", port, port));
    }
    if (shape->has_card) {
        add_option(
            command, "-netdev",
            copy_string("user,id=card,ipv6=off,net=" VM_NETWORK ",host=" VM_GATEWAY ",dns=" VM_NAME_SERVER));
        add_option(command, "-device", copy_string("virtio-net-pci,netdev=card,romfile="));
    } else {
        add_option(command, "-nic", copy_string("none"));
    }
    strings_keep(command, NULL);
}

// A change of user clears the parent-death signal, so it comes first.
static int leave_launcher(const struct machine_shape *shape, pid_t launcher)
{
    TRY(identity_become(&shape->access->launch->identity));
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != launcher || setsid() < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || chdir("/") < 0)
        return fail_errno("cannot set a process up");
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors.rlim_max, descriptors.rlim_max});
    return 0;
}

static int become_qemu(const struct machine_shape *shape, const struct wiring *wiring)
{
    AUTO_STRINGS strings command = {0};
    spell_command(shape, wiring, &command);
    if (shape->has_card)
        TRY(gate_install(wiring->qemus[PORT_LINK]));
    // Whatever else the caller left open stays out of QEMU's reach.
    AUTO_STRINGS strings inherited = {0};
    TRY(directory_list(AT_FDCWD, "/proc/self/fd", &inherited));
    vector_each(number, &inherited)
        fcntl((int)strtol(*number, NULL, 10), F_SETFD, FD_CLOEXEC);
    fcntl(wiring->initramfs, F_SETFD, 0);
    for (int port = 0; port < PORT_END; port++)
        fcntl(wiring->qemus[port], F_SETFD, 0);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        dup2(wiring->qemus[CONSOLE], stream);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(command.items[0], command.items, (char *[]){NULL});
    return fail_errno("cannot run %s", command.items[0]);
}

static int become_file_server(const struct machine_shape *shape, int connection, int lock)
{
    const int kept_lock = STDERR_FILENO + 1;
    if (dup2(connection, STDIN_FILENO) < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0 ||
        dup2(lock, kept_lock) < 0)
        return fail_errno("cannot set a process up");
    closefrom(kept_lock + 1);
    // The guest has applied the user's mask already.
    umask(0);
    struct file_server server = file_server_new(shape->access, kept_lock);
    int result;
    while ((result = file_server_step(&server, STDIN_FILENO)) > 0)
        continue;
    _exit(result < 0);
}

// The console stands for QEMU.
static pid_t spawn(const struct machine_shape *shape, const struct wiring *wiring, int port)
{
    pid_t launcher = getpid(), child = fork();
    if (child)
        return child < 0 ? fail_errno("cannot start a process") : child;
    if (leave_launcher(shape, launcher) < 0 ||
        (port == CONSOLE ? become_qemu(shape, wiring)
                         : become_file_server(shape, wiring->ours[port], wiring->lock)) < 0)
        say("%s", error_message());
    _exit(1);
}

int machine_start(const struct machine_shape *shape, struct machine *machine)
{
    CLEANUP(wiring_free)
    struct wiring wiring = {.ours = {[0 ... PORT_END - 1] = -1},
                            .qemus = {[0 ... PORT_END - 1] = -1},
                            .initramfs = -1,
                            .lock = -1};
    TRY(wire_up(shape, &wiring));
    TRY(machine->qemu = spawn(shape, &wiring, CONSOLE));
    TRY(machine->file_servers[0] = spawn(shape, &wiring, PORT_LIVE_FILES));
    TRY(machine->file_servers[1] = spawn(shape, &wiring, PORT_CACHED_FILES));
    close_descriptor(&wiring.qemus[PORT_LINK]);
    if (shape->has_card)
        TRY(machine->gate = gate_receive(wiring.ours[PORT_LINK]));
    machine->link = take_descriptor(&wiring.ours[PORT_LINK]);
    machine->console = take_descriptor(&wiring.ours[CONSOLE]);
    if (fcntl(machine->link, F_SETFL, O_NONBLOCK) < 0 || fcntl(machine->console, F_SETFL, O_NONBLOCK) < 0)
        return fail_errno("cannot set a socket up");
    return 0;
}

// One whose guest has hung up ends with 0, and then the link says the rest.
static bool has_failed(pid_t child)
{
    siginfo_t change = {0};
    return waitid(P_PID, (id_t)child, &change, WEXITED | WNOHANG | WNOWAIT) < 0 || change.si_status;
}

bool machine_has_lost_files(const struct machine *machine)
{
    return has_failed(machine->file_servers[0]) || has_failed(machine->file_servers[1]);
}

static void end_process(pid_t *child)
{
    if (*child > 0 && kill(*child, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(*child, NULL, 0));
    *child = 0;
}

void machine_end(struct machine *machine)
{
    end_process(&machine->qemu);
    end_process(&machine->file_servers[0]);
    end_process(&machine->file_servers[1]);
    close_descriptor(&machine->link);
    close_descriptor(&machine->console);
    close_descriptor(&machine->gate);
}
