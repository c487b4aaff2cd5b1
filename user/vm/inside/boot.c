#include <pthread.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/files.h"
#include "vm/inside/inside.h"

#define PORT_ATTEMPTS 60000
#define PORT_INTERVAL_US 1000

int boot_mount(const char *type, const char *place, unsigned long flags, const char *options)
{
    TRY(directory_make(place, 0755));
    return mount(type, place, type, flags, options) < 0 ? fail_errno("cannot mount %s on %s", type, place)
                                                        : 0;
}

int boot_devices(void)
{
    TRY(boot_mount("devtmpfs", "/dev", MS_NOSUID, NULL));
    TRY(boot_mount("proc", "/proc", 0, NULL));
    // When memory runs out, it is the command that has to go.
    TRY(file_write(AT_FDCWD, "/proc/self/oom_score_adj", "-1000"));
    AUTO_STRINGS strings modules = {0};
    directory_list(AT_FDCWD, VM_MODULE_DIRECTORY, &modules);
    vector_each(name, &modules) {
        AUTO_FREE char *path = path_join(VM_MODULE_DIRECTORY, *name);
        AUTO_CLOSE int module = open(path, O_RDONLY | O_CLOEXEC);
        if (syscall(SYS_finit_module, module, "", 0) < 0)
            return fail_errno("cannot load the module %s", *name);
    }
    return 0;
}

// A port appears some time after its driver is loaded, and is hung up until QEMU has greeted it.
int boot_open_port(enum vm_port port)
{
    AUTO_FREE char *path = format_string("/dev/vport0p%d", port);
    AUTO_CLOSE int device = -1;
    for (int attempt = 0; attempt < PORT_ATTEMPTS; attempt++, usleep(PORT_INTERVAL_US)) {
        if (device < 0)
            device = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
        if (device >= 0 && poll(&(struct pollfd){.fd = device}, 1, 0) == 0)
            return take_descriptor(&device);
    }
    return fail(ENODEV, "%s did not appear; the kernel needs virtio_pci and virtio_console", path);
}

static void *pump(void *ends)
{
    int from = ((int *)ends)[0], to = ((int *)ends)[1];
    char bytes[VM_FILE_MESSAGE_BYTES];
    for (;;) {
        poll(&(struct pollfd){from, POLLIN}, 1, -1);
        // A port gives one page at a time.
        size_t length = 0;
        ssize_t moved;
        do {
            moved = read(from, bytes + length, sizeof bytes - length);
            length += moved > 0 ? (size_t)moved : 0;
        } while (moved >= getpagesize() && length < sizeof bytes);
        if (moved == 0)
            _exit(1);
        for (size_t done = 0; done < length; done += moved > 0 ? (size_t)moved : 0)
            if ((moved = write(to, bytes + done, length - done)) < 0)
                poll(&(struct pollfd){to, POLLOUT}, 1, -1);
    }
}

int boot_relay_port(enum vm_port port)
{
    AUTO_CLOSE int device = boot_open_port(port);
    TRY(device);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot make a socket");
    AUTO_CLOSE int near = ends[0], far = ends[1];
    pid_t child = fork();
    if (child < 0)
        return fail_errno("cannot start a process");
    if (child == 0) {
        // Threads, as a switch of address space is what costs most under emulation.
        int inward[] = {device, near}, outward[] = {near, device};
        if (pthread_create(&(pthread_t){0}, NULL, pump, inward) == 0)
            pump(outward);
        _exit(1);
    }
    return take_descriptor(&far);
}
