#include "vm/machine.h"

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/files.h"
#include "vm/architecture.h"
#include "vm/connect_filter.h"
#include "vm/file_server.h"
#include "vm/protocol.h"

#define QEMU_SANDBOX "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"
// The kernel's own list may lack "bpf", and the guest has no policy for SELinux or AppArmor.
#define KERNEL_ARGUMENTS "quiet panic=-1 lsm=landlock,yama,bpf cryptomgr.notests rcupdate.rcu_expedited=1"
// An emulated processor does not speculate, and translates a program anew at each address that it is loaded
// at.
#define EMULATED_KERNEL_ARGUMENTS " mitigations=off norandmaps init_on_alloc=0"

// Ports count from 1, so the console uses index 0.
#define CONSOLE 0

// A connected pair for the console and each port.
struct channels {
    int ours[PORT_END], qemus[PORT_END];
    int initramfs;
    int lock; // The file servers'.
};

static void channels_free(struct channels *channels)
{
    for (int port = 0; port < PORT_END; port++) {
        close_descriptor(&channels->ours[port]);
        close_descriptor(&channels->qemus[port]);
    }
    close_descriptor(&channels->initramfs);
    close_descriptor(&channels->lock);
}

static int open_channels(const struct machine_config *config, struct channels *channels)
{
    for (int port = 0, ends[2]; port < PORT_END; port++) {
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
            return fail_errno("cannot make a socket");
        channels->ours[port] = ends[0];
        channels->qemus[port] = ends[1];
    }
    if ((channels->lock = memfd_create("lock", MFD_CLOEXEC)) < 0)
        return fail_errno("cannot make a lock");
    return channels->initramfs = initramfs_make(config->kernel, config->has_nic);
}

#define add_option(command, name, ...) (strings_add(command, name), strings_format(command, __VA_ARGS__))

static int count_processors(void)
{
    cpu_set_t usable;
    return sched_getaffinity(0, sizeof usable, &usable) < 0 ? 1 : MIN(CPU_COUNT(&usable), 64);
}

static void build_command(const struct machine_config *config, const struct channels *channels,
                          strings *command)
{
    bool has_kvm = config->kernel->has_kvm;
    strings_add_copies(command, &config->kernel->command);
    add_option(command, "-sandbox", QEMU_SANDBOX);
    // Emulated processors take turns on one thread, so a second adds nothing.
    add_option(command, "-smp", "%d", has_kvm ? count_processors() : 1);
    add_option(command, "-m", "%luM", config->memory_mib);
    add_option(command, "-initrd", "/proc/self/fd/%d", channels->initramfs);
    add_option(command, "-append", ARCHITECTURE_KERNEL_ARGUMENTS " " KERNEL_ARGUMENTS "%s",
               has_kvm ? "" : EMULATED_KERNEL_ARGUMENTS);
    add_option(command, "-device", "virtio-serial-pci,max_ports=%d", PORT_END);
    for (int port = 0; port < PORT_END; port++) {
        add_option(command, "-chardev", "socket,id=port%d,fd=%d", port, channels->qemus[port]);
        if (port == CONSOLE)
            add_option(command, "-serial", "chardev:port%d", port);
        else
            add_option(command, "-device", "virtserialport,chardev=port%d,nr=%d", port, port);
    }
    if (config->has_nic) {
        add_option(command, "-netdev",
                   "user,id=nic,ipv6=off,net=" VM_NETWORK ",host=" VM_GATEWAY ",dns=" VM_NAME_SERVER);
        add_option(command, "-device", "virtio-net-pci,netdev=nic,romfile=");
    } else {
        add_option(command, "-nic", "none");
    }
    strings_keep(command, NULL);
}

// A change of user clears the parent-death signal, so it comes first.
static int leave_launcher(const struct machine_config *config, pid_t launcher)
{
    TRY(identity_become(&config->access->launch->identity));
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != launcher || setsid() < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || chdir("/") < 0)
        return fail_errno("cannot set a process up");
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors.rlim_max, descriptors.rlim_max});
    return 0;
}

static int become_qemu(const struct machine_config *config, const struct channels *channels)
{
    AUTO_STRINGS strings command = {0};
    build_command(config, channels, &command);
    if (config->has_nic)
        TRY(connect_filter_install(channels->qemus[PORT_MUX]));
    // Whatever else the caller left open stays out of QEMU's reach.
    AUTO_STRINGS strings inherited = {0};
    TRY(directory_list(AT_FDCWD, "/proc/self/fd", &inherited));
    vector_each(number, &inherited)
        fcntl((int)strtol(*number, NULL, 10), F_SETFD, FD_CLOEXEC);
    fcntl(channels->initramfs, F_SETFD, 0);
    for (int port = 0; port < PORT_END; port++)
        fcntl(channels->qemus[port], F_SETFD, 0);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        dup2(channels->qemus[CONSOLE], stream);
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    execve(command.items[0], command.items, (char *[]){NULL});
    return fail_errno("cannot run %s", command.items[0]);
}

static int become_file_server(const struct machine_config *config, int connection, int lock)
{
    const int kept_lock = STDERR_FILENO + 1;
    if (dup2(connection, STDIN_FILENO) < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0 ||
        dup2(lock, kept_lock) < 0)
        return fail_errno("cannot set a process up");
    closefrom(kept_lock + 1);
    // The guest has applied the user's mask already.
    umask(0);
    struct file_server server = file_server_new(config->access, kept_lock);
    int result;
    while ((result = file_server_step(&server, STDIN_FILENO)) > 0)
        continue;
    _exit(result < 0);
}

// Starts a port's file server, or for CONSOLE, QEMU.
static pid_t spawn(const struct machine_config *config, const struct channels *channels, int port)
{
    pid_t launcher = getpid(), child = fork();
    if (child)
        return child < 0 ? fail_errno("cannot start a process") : child;
    if (leave_launcher(config, launcher) < 0 ||
        (port == CONSOLE ? become_qemu(config, channels)
                         : become_file_server(config, channels->ours[port], channels->lock)) < 0)
        say("%s", error_message());
    _exit(1);
}

int machine_start(const struct machine_config *config, struct machine *machine)
{
    CLEANUP(channels_free)
    struct channels channels = {.ours = {[0 ... PORT_END - 1] = -1},
                                .qemus = {[0 ... PORT_END - 1] = -1},
                                .initramfs = -1,
                                .lock = -1};
    TRY(open_channels(config, &channels));
    TRY(machine->qemu = spawn(config, &channels, CONSOLE));
    TRY(machine->file_servers[0] = spawn(config, &channels, PORT_LIVE_FILES));
    TRY(machine->file_servers[1] = spawn(config, &channels, PORT_CACHED_FILES));
    close_descriptor(&channels.qemus[PORT_MUX]);
    if (config->has_nic)
        TRY(machine->filter = connect_filter_receive(channels.ours[PORT_MUX]));
    machine->mux = take_descriptor(&channels.ours[PORT_MUX]);
    machine->console = take_descriptor(&channels.ours[CONSOLE]);
    if (fcntl(machine->mux, F_SETFL, O_NONBLOCK) < 0 || fcntl(machine->console, F_SETFL, O_NONBLOCK) < 0)
        return fail_errno("cannot set a socket up");
    return 0;
}

// One whose guest has hung up ends with 0, and then the mux says the rest.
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
    close_descriptor(&machine->mux);
    close_descriptor(&machine->console);
    close_descriptor(&machine->filter);
}
