#include "vm/connect_filter.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/error.h"
#include "base/files.h"
#include "base/packet.h"
#include "vm/architecture.h"
#include "vm/sockets.h"

#define SENDTO_ADDRESS 4
#define CONNECT_ADDRESS 1
#define LOAD(offset) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)
#define IF_EQUAL(value, skip_if_so, skip_if_not)                                                             \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, skip_if_so, skip_if_not)

// The guest is untrusted, but QEMU is trusted, and it passes addresses only to connect and sendto.
int connect_filter_install(int socket)
{
    struct sock_filter steps[] = {
        // A QEMU built for another ABI has other numbers for them, and would pass unchecked.
        LOAD(offsetof(struct seccomp_data, arch)),
        IF_EQUAL(SECCOMP_ARCHITECTURE, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        LOAD(offsetof(struct seccomp_data, nr)),
        IF_EQUAL(SYS_connect, 3, 0),
        IF_EQUAL(SYS_sendto, 0, 3),
        LOAD(offsetof(struct seccomp_data, args[SENDTO_ADDRESS + 1])),
        IF_EQUAL(0, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    AUTO_CLOSE int filter =
        (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                     &(struct sock_fprog){ARRAY_LENGTH(steps), steps});
    if (filter < 0)
        return fail_errno("cannot put a seccomp filter on QEMU's connections");
    return packet_send(socket, (struct packet){&(char){0}, 1, &filter, 1}, 0) < 0
               ? fail_errno("cannot hand over the filter")
               : 0;
}

int connect_filter_receive(int socket)
{
    int filter = -1;
    if (packet_receive(socket, &(struct packet){&(char){0}, 1, &filter, 1}, 0) != 1 || filter < 0)
        return fail(ENOSYS, "cannot watch QEMU's connections with seccomp, so the guest can have no network");
    return filter;
}

static bool read_endpoint(const struct seccomp_notif *call, struct pk_endpoint *endpoint)
{
    const __u64 *given = call->data.args + (call->data.nr == SYS_connect ? CONNECT_ADDRESS : SENDTO_ADDRESS);
    struct sockaddr_storage address = {0};
    struct iovec ours = {&address, MIN((socklen_t)given[1], sizeof address)},
                 theirs = {.iov_len = ours.iov_len};
    memcpy(&theirs.iov_base, given, sizeof theirs.iov_base);
    if (process_vm_readv((pid_t)call->pid, &ours, 1, &theirs, 1, 0) >= 0)
        return sockets_read_address(&address, endpoint);
    static bool has_warned;
    if (errno == EPERM && !has_warned)
        say("the guest has no network, as this host does not let picket read where QEMU connects "
            "(sysctl kernel.yama.ptrace_scope)");
    has_warned |= errno == EPERM;
    return false;
}

void connect_filter_answer(int filter, const struct egress *egress)
{
    struct seccomp_notif call = {0};
    if (ioctl(filter, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return;
    struct pk_endpoint endpoint;
    struct seccomp_notif_resp answer = {.id = call.id, .error = -ECONNREFUSED};
    if (read_endpoint(&call, &endpoint) && egress_allows(egress, &endpoint))
        answer = (struct seccomp_notif_resp){.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(filter, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}
